//! Unix sockets.

use std::io::{self, Read, Write};
use std::os::unix::net::{self as std_net, SocketAddr};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::evented::{Evented, Way};
use super::methods::{datagram, forward, listener, readiness, socket, stream, transfer};

/// A Unix socket that accepts connections. Dropping it closes it, and leaves its file.
pub struct UnixListener(Evented<mio::net::UnixListener>);

socket!(
    UnixListener,
    mio::net::UnixListener,
    std_net::UnixListener,
    SocketAddr,
    ["UnixListener::accept"; 2]
);
listener!(UnixListener, UnixStream, SocketAddr);

impl UnixListener {
    /// Listens at `path`, which must not exist yet.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::register(mio::net::UnixListener::bind(path)?)
    }
}

/// A connection between two Unix sockets. Dropping it closes it.
pub struct UnixStream(Evented<mio::net::UnixStream>);

socket!(
    UnixStream,
    mio::net::UnixStream,
    std_net::UnixStream,
    SocketAddr,
    ["UnixStream::read", "UnixStream::write"]
);
// A read stops short at a message that carries descriptors, though more data follows.
stream!(UnixStream, SocketAddr, false);

impl UnixStream {
    /// Connects to the listener at `path`.
    pub async fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        let started = Self::register(mio::net::UnixStream::connect(path)?)?;
        started.connected().await
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = mio::net::UnixStream::pair()?;
        Ok((Self::register(one)?, Self::register(other)?))
    }
}

/// A Unix datagram socket. Dropping it closes it, and leaves its file.
pub struct UnixDatagram(Evented<mio::net::UnixDatagram>);

socket!(
    UnixDatagram,
    mio::net::UnixDatagram,
    std_net::UnixDatagram,
    SocketAddr,
    ["UnixDatagram::recv", "UnixDatagram::send"]
);
datagram!(UnixDatagram, SocketAddr);

impl UnixDatagram {
    /// Binds to `path`, which must not exist yet.
    #[track_caller]
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::register(mio::net::UnixDatagram::bind(path)?)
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

    /// Makes the socket at `path` the only one that it talks to.
    pub fn connect(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.connect(path)
    }

    /// Sends a datagram to the socket at `path`.
    pub async fn send_to(&self, buffer: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.0
            .io(Way::Write, |socket| socket.send_to(buffer, &path))
            .await
    }

    /// As [`send_to`](Self::send_to), but fails with `WouldBlock` where that waits.
    pub fn try_send_to(&self, buffer: &[u8], path: impl AsRef<Path>) -> io::Result<usize> {
        self.0
            .try_io(Way::Write, |socket| socket.send_to(buffer, path))
    }
}
