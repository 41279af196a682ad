//! Where connections come from.

use std::fmt::Debug;
use std::io;
use std::sync::Arc;

use fred_executor::net;

/// A source of connections for [`serve`](crate::serve): a TCP or Unix listener, or one of your own.
///
/// In an `Arc`, one listener can feed a server on each of a pool's workers.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a listener that fred-hyper can accept from",
    note = "use `fred_executor::net::TcpListener`, whose `from_std` takes over a standard one"
)]
pub trait Listener: 'static {
    /// A connection.
    type Stream: 'static;
    /// The address of either end.
    type Addr: Clone + Debug + 'static;

    /// Waits for a connection, and gives the peer's address with it. After an error, the server
    /// pauses and calls this again.
    ///
    /// No other client is accepted meanwhile, so leave any exchange with the peer to
    /// [`with_handshake`](crate::Serve::with_handshake).
    fn accept(&self) -> impl Future<Output = io::Result<(Self::Stream, Self::Addr)>>;

    /// The address that it listens on.
    fn local_addr(&self) -> io::Result<Self::Addr>;
}

/// Its connections have `TCP_NODELAY`, as hyper gathers its own writes.
impl Listener for net::TcpListener {
    type Stream = net::TcpStream;
    type Addr = std::net::SocketAddr;

    async fn accept(&self) -> io::Result<(Self::Stream, Self::Addr)> {
        let (stream, address) = self.accept().await?;
        // It fails only on a connection that is already broken, which hyper finds out.
        _ = stream.set_nodelay(true);
        Ok((stream, address))
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.local_addr()
    }
}

#[cfg(unix)]
impl Listener for net::UnixListener {
    type Stream = net::UnixStream;
    type Addr = std::os::unix::net::SocketAddr;

    async fn accept(&self) -> io::Result<(Self::Stream, Self::Addr)> {
        self.accept().await
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.local_addr()
    }
}

impl<L: Listener> Listener for Arc<L> {
    type Stream = L::Stream;
    type Addr = L::Addr;

    fn accept(&self) -> impl Future<Output = io::Result<(Self::Stream, Self::Addr)>> {
        L::accept(self)
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        L::local_addr(self)
    }
}
