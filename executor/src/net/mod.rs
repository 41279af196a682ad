//! TCP, UDP and Unix sockets, and any other descriptor, with the traits of `futures::io`.
//!
//! A socket belongs to the executor that was current when it was made, and making one outside an
//! executor panics. Sockets, their halves and their futures are `Send` and `Sync`: any task may wait on
//! one, on any thread and under any runtime.
//!
//! The executor's own thread watches its sockets. If somebody other than its tasks waits for one, a
//! helper thread is started, which takes over whenever the executor has not looked for 10 ms. Once the
//! executor is gone, using its sockets is an error; `into_std` and `from_std` move one to another.
//!
//! Any number of tasks may wait on one socket, and each is woken. The `poll_` methods and the I/O traits
//! cannot see a caller give up, so a read that timed out counts as a wait, in a dump and against a
//! deadlock, until the socket has news or the task ends.
//!
//! Every `async` method is cancel safe: if its future is dropped, nothing was sent or received.
//!
//! ```
//! use fred_executor::net::{TcpListener, TcpStream};
//! use futures::{AsyncReadExt, AsyncWriteExt};
//!
//! fred_executor::run(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let (mut server, _) = listener.accept().await?;
//!     client.write_all(b"hello").await?;
//!     client.close().await?;
//!     let mut text = String::new();
//!     server.read_to_string(&mut text).await?;
//!     assert_eq!(text, "hello");
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```

mod address;
#[cfg(unix)]
mod async_fd;
mod calls;
mod descriptors;
mod direction;
mod driver;
mod evented;
mod helper;
#[cfg(target_os = "linux")]
mod in_transit;
mod methods;
#[cfg(unix)]
mod non_blocking;
mod poller;
mod reactor;
mod registration;
mod rounds;
mod source;
mod split;
mod tcp;
mod tcp_socket;
mod udp;
#[cfg(unix)]
mod unix;
#[cfg(all(feature = "io-uring", target_os = "linux"))]
mod uring;
mod waiters;

pub use address::{ToSocketAddrs, lookup_host};
#[cfg(unix)]
pub use async_fd::Async;
pub use driver::Driver;
#[cfg(unix)]
pub(crate) use source::reactor_fd;
pub use split::{OwnedReadHalf, OwnedWriteHalf, ReuniteError};
pub use tcp::{TcpListener, TcpStream};
pub use tcp_socket::TcpSocket;
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UCred, UnixDatagram, UnixListener, UnixStream};
