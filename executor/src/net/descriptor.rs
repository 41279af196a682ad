//! Waiting on any descriptor.

use std::fmt;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

use super::evented::{Evented, Way};
use super::methods::readiness;

/// Makes any descriptor that the system can watch async: a pipe, a terminal, a device.
///
/// A regular file is not one: use [`spawn_blocking`](crate::spawn_blocking) for those.
///
/// ```
/// use fred_executor::net::Async;
/// use futures::{AsyncReadExt, AsyncWriteExt};
///
/// fred_executor::run(async {
///     let (reader, writer) = std::io::pipe().unwrap();
///     Async::new(writer).unwrap().write_all(b"hello").await.unwrap();
///     let mut text = String::new();
///     Async::new(reader).unwrap().read_to_string(&mut text).await.unwrap();
///     assert_eq!(text, "hello");
/// });
/// ```
pub struct Async<T>(Evented<Duplicate>, T);

/// The reactor watches a duplicate of the descriptor, as `T` may close its own and the number may
/// then be reused. mio's end of a pipe registers any descriptor, and is never read from here.
type Duplicate = mio::unix::pipe::Receiver;

impl<T: AsFd> Async<T> {
    /// Watches `inner`, and makes it non-blocking. This uses one more descriptor.
    #[track_caller]
    pub fn new(inner: T) -> io::Result<Self> {
        let watched = Evented::new(
            Duplicate::from(inner.as_fd().try_clone_to_owned()?),
            ["Async::read", "Async::write"],
        )?;
        rustix::io::ioctl_fionbio(&inner, true)?;
        Ok(Self(watched, inner))
    }
}

impl<T> Async<T> {
    readiness!();

    /// Calls `read` until it does not fail with `WouldBlock`, waiting in between.
    pub async fn read_with<R>(&self, mut read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.io(Way::Read, |_| read(&self.1)).await
    }

    /// Calls `write` until it does not fail with `WouldBlock`, waiting in between.
    pub async fn write_with<R>(&self, mut write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.io(Way::Write, |_| write(&self.1)).await
    }

    /// Calls `read` once. If that would block, [`readable`](Self::readable) waits again.
    pub fn try_read_with<R>(&self, read: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.try_io(Way::Read, |_| read(&self.1))
    }

    /// Calls `write` once. If that would block, [`writable`](Self::writable) waits again.
    pub fn try_write_with<R>(&self, write: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.try_io(Way::Write, |_| write(&self.1))
    }

    /// The value inside.
    pub fn get_ref(&self) -> &T {
        &self.1
    }

    /// The value inside.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.1
    }

    /// The value inside, which is still non-blocking.
    pub fn into_inner(self) -> T {
        self.1
    }
}

impl<T> Unpin for Async<T> {}

impl<T: Read> AsyncRead for Async<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let Self(watched, inner) = self.get_mut();
        watched.poll_io(Way::Read, cx, |_| inner.read(buffer))
    }
}

impl<T: Write> AsyncWrite for Async<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self(watched, inner) = self.get_mut();
        watched.poll_io(Way::Write, cx, |_| inner.write(buffer))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self(watched, inner) = self.get_mut();
        // A full pipe must not hold up a flush that has nothing to write.
        match watched.try_io(Way::Write, |_| inner.flush()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                watched.poll_io(Way::Write, cx, |_| inner.flush())
            }
            flushed => Poll::Ready(flushed),
        }
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl<T: fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(&self.1).finish()
    }
}
