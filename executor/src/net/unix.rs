//! Unix sockets.

use std::io::{self, IoSlice, Read};
use std::os::unix::net::{self as std_net, SocketAddr};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::{Domain, SockAddr, SockRef, Socket, Type};

use super::calls;
use super::descriptors::Way;
use super::evented::Evented;
use super::methods::{datagram, forward, listener, readiness, socket, stream, transfer};

/// A Unix socket that accepts connections. Dropping it closes it, and leaves its file.
pub struct UnixListener(Evented<mio::net::UnixListener>);

socket!(
    UnixListener,
    Evented,
    mio::net::UnixListener,
    std_net::UnixListener,
    SocketAddr,
    ["UnixListener::accept"; 2]
);
listener!(UnixListener, UnixStream, SocketAddr);

impl UnixListener {
    /// Listens at `path`, which must not exist yet. On Linux, a path that begins with a zero byte is an
    /// abstract name, and has no file.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&address_of(path.as_ref())?)
    }

    /// Listens at `address`, which may be a path or an abstract name.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&raw_address(address)?)?;
        socket.listen(i32::MAX)?;
        Self::from_std(socket.into())
    }
}

/// A connection between two Unix sockets. Dropping it closes it.
pub struct UnixStream(Evented<mio::net::UnixStream>);

socket!(
    UnixStream,
    Evented,
    mio::net::UnixStream,
    std_net::UnixStream,
    SocketAddr,
    ["UnixStream::read", "UnixStream::write"]
);
stream!(UnixStream, SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`, which may be an [abstract name](UnixListener::bind). If that
    /// listener's queue is full, this waits.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        let address = address_of(path.as_ref())?;
        Self::connect_addr(&address).await
    }

    /// Connects to the listener at `address`. If that listener's queue is full, this waits.
    pub async fn connect_addr(address: &SocketAddr) -> io::Result<Self> {
        let address = raw_address(address)?;
        let stream = Self::from_std(Socket::new(Domain::UNIX, Type::STREAM, None)?.into())?;
        // A Unix socket connects at once or not at all, and no event tells when there is room.
        let connect = || SockRef::from(&stream).connect(&address);
        stream.0.waits.io_with_back_off(connect).await?;
        Ok(stream)
    }

    /// The user, group and process at the other end, as they were when the connection was made.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        let (uid, gid, pid) =
            crate::raw::sockets::peer_credentials(std::os::fd::AsFd::as_fd(self))?;
        Ok(UCred { uid, gid, pid })
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = mio::net::UnixStream::pair()?;
        Ok((Self::register(one)?, Self::register(other)?))
    }
}

impl Evented<mio::net::UnixStream> {
    /// Unlike TCP's, a short read says nothing: it also stops at a message that carries descriptors.
    fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&**self).read(buffer)
    }

    fn write_now(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        calls::write(&**self, buffers)
    }
}

/// A Unix datagram socket. Dropping it closes it, and leaves its file.
pub struct UnixDatagram(Evented<mio::net::UnixDatagram>);

socket!(
    UnixDatagram,
    Evented,
    mio::net::UnixDatagram,
    std_net::UnixDatagram,
    SocketAddr,
    ["UnixDatagram::recv", "UnixDatagram::send"]
);
datagram!(UnixDatagram, SocketAddr);

impl UnixDatagram {
    /// Binds to `path`, which must not exist yet, and may be an [abstract name](UnixListener::bind).
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::bind_addr(&address_of(path.as_ref())?)
    }

    /// Binds to `address`, which may be a path or an abstract name.
    #[track_caller]
    pub fn bind_addr(address: &SocketAddr) -> io::Result<Self> {
        Self::from_std(std_net::UnixDatagram::bind_addr(address)?)
    }

    /// A socket with no address.
    #[track_caller]
    pub fn unbound() -> io::Result<Self> {
        Self::register(mio::net::UnixDatagram::unbound()?)
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = mio::net::UnixDatagram::pair()?;
        Ok((Self::register(one)?, Self::register(other)?))
    }

    /// Sets the one peer that the socket sends to and receives from: the socket at `path`.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        SockRef::from(self).connect(&SockAddr::unix(path)?)
    }

    /// Sends a datagram to the socket at `path`. If that socket's queue is full, this waits.
    pub async fn send_to(&self, buffer: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let address = SockAddr::unix(path)?;
        // The events are about this socket's own buffer, and say nothing of the receiver's queue.
        self.0
            .waits
            .io_with_back_off(|| SockRef::from(self).send_to(buffer, &address))
            .await
    }

    /// Sends a datagram to the socket at `path` without waiting, or fails with `WouldBlock`.
    pub fn try_send_to(&self, buffer: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        let address = SockAddr::unix(path)?;
        self.0
            .waits
            .try_or_back_off(|| SockRef::from(self).send_to(buffer, &address))
    }
}

/// The credentials of the process at the other end of a [`UnixStream`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    uid: u32,
    gid: u32,
    pid: Option<i32>,
}

impl UCred {
    /// The user that the process runs as.
    pub fn uid(&self) -> u32 {
        self.uid
    }

    /// The group that the process runs as.
    pub fn gid(&self) -> u32 {
        self.gid
    }

    /// The process's id, where the system tells it, as Linux does.
    pub fn pid(&self) -> Option<i32> {
        self.pid
    }
}

fn address_of(path: &Path) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let [0, name @ ..] = path.as_os_str().as_encoded_bytes() {
        return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    }
    SocketAddr::from_pathname(path)
}

fn raw_address(address: &SocketAddr) -> io::Result<SockAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = std::os::linux::net::SocketAddrExt::as_abstract_name(address) {
        let path: std::ffi::OsString =
            std::os::unix::ffi::OsStringExt::from_vec([&[0], name].concat());
        return SockAddr::unix(path);
    }
    SockAddr::unix(address.as_pathname().unwrap_or(Path::new("")))
}
