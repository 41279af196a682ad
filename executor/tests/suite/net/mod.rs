//! Sockets. Each is on loopback, or is one of a pair.

mod cost;
mod datagrams;
mod descriptors;
mod faults;
mod host_lock;
mod options;
mod reactor;
mod run_until;
mod sockets;
mod threads;
#[cfg(all(feature = "io-uring", target_os = "linux"))]
mod uring;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::{Builder, Executor};

/// A test in `uring/choice.rs` runs the other modules again with this variable set.
const ON_IO_URING: &str = "FRED_TEST_IO_URING";

fn builder() -> Builder {
    match std::env::var_os(ON_IO_URING) {
        #[cfg(feature = "io-uring")]
        Some(_) => Executor::builder().driver(fred_executor::net::Driver::IoUring),
        _ => Executor::builder(),
    }
}

fn executor() -> Executor {
    builder().build()
}

fn run<T: 'static>(main: impl Future<Output = T>) -> T {
    executor().run(main)
}

/// A stream of ours, and a blocking one for its other end.
async fn tcp_and_std() -> (TcpStream, std::net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let theirs = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    theirs.set_nodelay(true).unwrap();
    (listener.accept().await.unwrap().0, theirs)
}
