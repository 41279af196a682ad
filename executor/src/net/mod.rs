//! Async TCP, UDP and Unix sockets, and [`Async`] for any other file descriptor.
//!
//! Streams are read and written through the traits of `futures::io`.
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
//!
//! # Executors and threads
//!
//! A socket belongs to the executor that was current when it was made, and making one outside an
//! executor panics. Once that executor is gone, using its sockets is an error. To move a socket to
//! another executor, call `into_std` and then `from_std`.
//!
//! Sockets, their halves and their futures are `Send` and `Sync`: any task may wait on one, on any
//! thread and under any runtime. The executor's own thread watches its sockets. If something other
//! than its tasks waits for one, a helper thread is started, which takes over whenever the executor
//! has not looked for 10 ms.
//!
//! # Waiting
//!
//! Any number of tasks may wait on one socket, and each is woken.
//!
//! The `poll_` methods and the I/O traits cannot tell when their caller gives up. So a read that
//! has timed out still counts as a wait, until the socket has an event or the task ends. Meanwhile
//! a [dump](crate::dump()) lists it, and it keeps a deadlock from being reported.
//!
//! # Cancel safety
//!
//! Every `async` method is cancel safe: if its future is dropped, no data was sent or received. The
//! peer of a dropped `connect` may see a connection that closes at once.

mod address;
#[cfg(unix)]
mod async_fd;
mod calls;
mod descriptors;
mod direction;
mod driver;
mod evented;
mod handover;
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
#[cfg(feature = "io-uring")]
pub use driver::UnreadBytes;
#[cfg(unix)]
pub(crate) use source::reactor_fd;
pub use split::{OwnedReadHalf, OwnedWriteHalf, ReuniteError};
pub use tcp::{TcpListener, TcpStream};
pub use tcp_socket::TcpSocket;
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{UCred, UnixDatagram, UnixListener, UnixStream};
