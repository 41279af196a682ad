//! What a `TcpStream` holds when it may be on either driver.

use std::io::{self, ErrorKind, IoSlice};
use std::net::Shutdown;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use mio::Interest;

use super::incoming::owner_is_away;
use super::{Connection, Ring, TIMEOUT};
use crate::net::UnreadBytes;
use crate::net::descriptors::Way;
use crate::net::evented::Evented;
use crate::net::reactor::Reactor;

type Socket = Evented<mio::net::TcpStream>;

/// Its methods hide the socket's own, which would pass the buffers by.
pub(in crate::net) enum Stream {
    Mio(Socket),
    IoUring(Handle),
}

/// The user's hold on a connection.
pub(in crate::net) struct Handle(Arc<Connection>);

impl Stream {
    pub fn new(
        reactor: Arc<Reactor>,
        stream: mio::net::TcpStream,
        labels: [&'static str; 2],
    ) -> io::Result<Self> {
        if Ring::of(&reactor).is_none() {
            return Evented::new(reactor, stream, labels).map(Self::Mio);
        }
        let socket = Evented::with_interests(reactor, stream, labels, Interest::WRITABLE)?;
        Ok(Self::IoUring(Handle(Connection::new(socket))))
    }

    #[inline]
    fn connection(&self) -> Option<&Arc<Connection>> {
        match self {
            Self::Mio(_) => None,
            Self::IoUring(Handle(connection)) => Some(connection),
        }
    }

    #[inline]
    pub fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.connection() {
            None => Socket::read_now(self, buffer),
            Some(connection) => connection.read(buffer, false),
        }
    }

    pub fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.connection() {
            None => mio::net::TcpStream::peek(self, buffer),
            Some(connection) => connection.read(buffer, true),
        }
    }

    #[inline]
    pub fn write_now(&self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        match self.connection() {
            None => Socket::write_now(self, buffers),
            Some(connection) => connection.write(buffers),
        }
    }

    pub fn poll_flush(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(connection) = self.connection() else {
            return Socket::poll_flush(self, cx);
        };
        // A full socket must not hold up a flush that has nothing to write.
        let mut state = connection.lock();
        if state.outgoing.is_flushed() {
            return Poll::Ready(state.take_write_error());
        }
        drop(state);
        self.waits.poll_io(Way::Write, cx, || connection.flush())
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        match (self.connection(), how) {
            (Some(connection), Shutdown::Write) => connection.end_writing(),
            (Some(connection), Shutdown::Both) => {
                mio::net::TcpStream::shutdown(self, Shutdown::Read)?;
                connection.end_writing()
            }
            _ => mio::net::TcpStream::shutdown(self, how),
        }
    }

    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        match self
            .connection()
            .and_then(|connection| connection.lock().take_error())
        {
            None => mio::net::TcpStream::take_error(self),
            error => Ok(error),
        }
    }

    pub fn into_inner(self) -> io::Result<mio::net::TcpStream> {
        let handle = match self {
            Self::Mio(socket) => return socket.into_inner(),
            Self::IoUring(handle) => handle,
        };
        let connection = &handle.0;
        connection.with_ring(Ring::settle);
        connection.stop_receiving();
        let start = Instant::now();
        let mut state = loop {
            let state = connection.lock();
            if !state.incoming.is_receiving() && !state.outgoing.is_sending() {
                break state;
            }
            drop(state);
            if start.elapsed() >= TIMEOUT {
                return Err(owner_is_away());
            }
            thread::sleep(Duration::from_micros(100));
        };
        state.take_write_error()?;
        connection.write_buffered(&mut state).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::other("this stream has bytes that its peer has no room for: `flush` it before `into_std`"),
            _ => error,
        })?;
        // The ring may list the connection a little longer, so the socket cannot be taken out of it.
        let duplicate = socket2::SockRef::from(&**connection).try_clone()?;
        let (stream, bytes) = (duplicate.into(), state.incoming.take_unread());
        if !bytes.is_empty() {
            return Err(io::Error::other(UnreadBytes { stream, bytes }));
        }
        state
            .read_error
            .take()
            .map_or(Ok(mio::net::TcpStream::from_std(stream)), Err)
    }
}

impl Deref for Stream {
    type Target = Socket;

    #[inline]
    fn deref(&self) -> &Socket {
        match self {
            Self::Mio(socket) => socket,
            Self::IoUring(Handle(connection)) => &connection.socket,
        }
    }
}

impl Drop for Handle {
    /// The socket is closed when the ring lets go of it too.
    fn drop(&mut self) {
        let connection = &self.0;
        let has_bytes = connection.abandon();
        let release = |ring: &Ring| {
            connection.cancel_receive(ring);
            if !connection.is_in_owners_poll() {
                ring.settle();
            }
        };
        let is_receiving = connection.lock().incoming.is_receiving();
        let is_released = !has_bytes && !is_receiving || connection.with_ring(release).is_some();
        if is_receiving && !is_released {
            connection.stop_receiving();
            // The peer must not have to wait for the executor to see the end, unless it is to see a reset.
            if !connection.resets_when_closed() {
                _ = connection.end_writing();
            }
        }
    }
}
