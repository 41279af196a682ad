//! TCP.

use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;

use super::address::try_each;
use super::descriptors::Way;
use super::evented::Evented;
use super::methods::{forward, listener, readiness, socket, stream};
#[cfg(all(feature = "io-uring", target_os = "linux"))]
use super::uring::Stream;
use super::{OwnedReadHalf, TcpSocket, ToSocketAddrs, calls};

/// A TCP socket that accepts connections. Dropping it closes it.
pub struct TcpListener(Evented<mio::net::TcpListener>);

socket!(
    TcpListener,
    Evented,
    mio::net::TcpListener,
    std::net::TcpListener,
    SocketAddr,
    ["TcpListener::accept"; 2]
);
listener!(TcpListener, TcpStream, SocketAddr);

impl TcpListener {
    /// Listens on the first of the addresses that works. Port 0 means any free port.
    ///
    /// As many connections may queue up as the system allows. [`TcpSocket`] has that and other settings.
    pub async fn bind(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        try_each(addresses, |address| {
            std::future::ready(Self::bind_to(address))
        })
        .await
    }

    fn bind_to(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpSocket::for_address(address)?;
        // On Unix this lets a restarted server have its port at once. On Windows it would share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(u32::MAX)
    }

    forward! {
        /// How many hops the packets of its connections may make.
        fn ttl() -> u32;
        /// Sets how many hops the packets of its connections may make.
        fn set_ttl(ttl: u32) -> ();
    }
}

/// A TCP connection. Dropping it closes it.
pub struct TcpStream(Stream);

#[cfg(not(all(feature = "io-uring", target_os = "linux")))]
type Stream = Evented<mio::net::TcpStream>;

socket!(
    TcpStream,
    Stream,
    mio::net::TcpStream,
    std::net::TcpStream,
    SocketAddr,
    ["TcpStream::read", "TcpStream::write"],
    TcpStream::watch_bytes_in_transit
);
stream!(TcpStream, SocketAddr);

impl TcpStream {
    /// Connects to the first of the addresses that answers.
    pub async fn connect(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        let connect =
            |address| async move { TcpSocket::for_address(address)?.connect(address).await };
        try_each(addresses, connect).await
    }

    /// Waits for the connection that has been started on this socket.
    pub(super) async fn connected(self) -> io::Result<Self> {
        let check = || match self.take_error()?.map_or_else(|| self.peer_addr(), Err) {
            Err(error) if error.kind() == ErrorKind::NotConnected => {
                Err(ErrorKind::WouldBlock.into())
            }
            outcome => outcome.map(drop),
        };
        self.writable().await?;
        // On Windows, mio listens again only if it has seen the `WouldBlock` itself.
        self.0.waits.io(Way::Write, || self.0.try_io(check)).await?;
        Ok(self)
    }

    fn watch_bytes_in_transit(&self) {
        #[cfg(target_os = "linux")]
        self.0
            .waits
            .watch_bytes_in_transit(std::os::fd::AsRawFd::as_raw_fd(self));
    }

    /// Waits for data, and copies it without taking it from the stream.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.waits.io(Way::Read, || self.0.peek(buffer)).await
    }

    /// Polls for data, and copies it without taking it from the stream.
    pub fn poll_peek(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.waits.poll_io(Way::Read, cx, || self.0.peek(buffer))
    }

    /// How long closing it may wait for unsent bytes, if that has been set.
    pub fn linger(&self) -> io::Result<Option<Duration>> {
        SockRef::from(self).linger()
    }

    /// Sets how long closing the stream may wait for unsent bytes (`SO_LINGER`).
    ///
    /// With zero, dropping the stream resets the connection, and discards what is unsent. With a
    /// longer time, the drop blocks the whole thread until the peer has everything or the time is
    /// up.
    pub fn set_linger(&self, time: Option<Duration>) -> io::Result<()> {
        SockRef::from(self).set_linger(time)
    }

    forward! {
        /// Whether small writes are sent at once (`TCP_NODELAY`).
        fn nodelay() -> bool;
        /// Sets whether small writes are sent at once, and not gathered (`TCP_NODELAY`).
        fn set_nodelay(nodelay: bool) -> ();
        /// How many hops its packets may make.
        fn ttl() -> u32;
        /// Sets how many hops its packets may make.
        fn set_ttl(ttl: u32) -> ();
    }
}

impl Evented<mio::net::TcpStream> {
    #[inline]
    pub(super) fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.waits
            .transfer(Way::Read, buffer.len(), || (&**self).read(buffer))
    }

    #[inline]
    pub(super) fn write_now(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let wanted = buffers.first().map_or(0, |first| first.len());
        self.waits
            .transfer(Way::Write, wanted, || calls::write(&**self, buffers))
    }
}

impl OwnedReadHalf<TcpStream> {
    /// Waits for data, and copies it without taking it from the stream.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.as_ref().peek(buffer).await
    }

    /// Polls for data, and copies it without taking it from the stream.
    pub fn poll_peek(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.as_ref().poll_peek(cx, buffer)
    }
}
