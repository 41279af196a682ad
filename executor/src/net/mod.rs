//! TCP, UDP and Unix sockets, and any other descriptor, with the traits of `futures::io`.
//!
//! The executor's own thread drives them. A socket belongs to the executor that was current when it
//! was made, and is not `Send`. Under another executor, or once its own is gone, waiting on it is an
//! error; `into_std` and `from_std` move it. Making one outside an executor panics.
//!
//! Any number of tasks may wait on one socket. In each direction, the `poll_` methods and the I/O
//! traits remember every task, but only the newest of any other wakers, such as those that
//! `FuturesUnordered` makes. They cannot see a caller give up, so a read that timed out counts as a
//! wait, in a dump and against a deadlock, until the socket has news or the task ends.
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
mod descriptor;
mod direction;
mod evented;
#[cfg(target_os = "linux")]
mod in_transit;
mod methods;
mod poll_waiters;
mod reactor;
mod split;
mod tcp;
mod udp;
#[cfg(unix)]
mod unix;

pub use address::{ToSocketAddrs, lookup_host};
#[cfg(unix)]
pub use descriptor::Async;
#[cfg(unix)]
pub(crate) use reactor::reactor_fd;
pub use split::{OwnedReadHalf, OwnedWriteHalf, ReuniteError};
pub use tcp::{TcpListener, TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UnixDatagram, UnixListener, UnixStream};
