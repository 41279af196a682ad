//! Waiting on any descriptor.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

use super::descriptors::Way;
use super::evented::Evented;
use super::non_blocking::NonBlocking;
use super::registration::{Registration, current_reactor};

/// An async wrapper for a file descriptor that the system can watch, such as a pipe, a terminal or
/// a device.
///
/// The system cannot watch a regular file: use [`spawn_blocking`](crate::spawn_blocking) for those.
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
///
/// # Standard input
///
/// Standard input may be a file, and `std::io::Stdin` keeps a buffer that the system cannot see. The
/// way that always works is a thread that reads lines into a channel:
///
/// ```no_run
/// use futures::StreamExt;
///
/// let (sender, mut lines) = futures::channel::mpsc::unbounded();
/// std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.unbounded_send(line)));
/// fred_executor::run(async move {
///     while let Some(line) = lines.next().await {
///         println!("you typed {}", line.unwrap());
///     }
/// });
/// ```
///
/// A blocking job is the wrong place for that loop, as the executor waits for its jobs when it shuts down.
pub struct Async<T>(Watched, T);

struct Watched {
    duplicate: Evented<Duplicate>,
    flag: NonBlocking,
}

impl Watched {
    fn waits(&self) -> &Registration {
        &self.duplicate.waits
    }

    fn call<R>(&self, call: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.flag.during(&*self.duplicate, call)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.flag.restore(self.duplicate.as_fd());
    }
}

/// The reactor watches a duplicate of the descriptor, as `T` may close its own and the number may
/// then be reused. mio's end of a pipe registers any descriptor, and is never read from here.
type Duplicate = mio::unix::pipe::Receiver;

impl<T: AsFd> Async<T> {
    /// Wraps `inner`, and makes it non-blocking until the wrapper is dropped.
    ///
    /// The wrapper uses one more descriptor.
    ///
    /// Duplicates of a descriptor are non-blocking together. So if this wrapper is dropped while a later
    /// one has a duplicate, both stay non-blocking for good. Any descriptor of the same file that was
    /// already non-blocking when it was wrapped counts as a duplicate.
    ///
    /// A terminal or a standard stream is shared with `println!` and with the shell. So it is non-blocking
    /// only during each call that goes through this type, and not for one through [`get_ref`](Self::get_ref).
    ///
    /// # Panics
    /// Outside an executor.
    #[track_caller]
    pub fn new(inner: T) -> io::Result<Self> {
        let file = File::from(inner.as_fd().try_clone_to_owned()?);
        let metadata = file.metadata()?;
        let duplicate = Duplicate::from(OwnedFd::from(file));
        let labels = ["Async::read", "Async::write"];
        let duplicate = Evented::new(current_reactor()?, duplicate, labels).map_err(explain)?;
        let flag = NonBlocking::new(inner.as_fd(), &metadata)?;
        Ok(Self(Watched { duplicate, flag }, inner))
    }
}

fn explain(error: io::Error) -> io::Error {
    if error.raw_os_error() != Some(libc::EPERM) {
        return error;
    }
    let remedy = "the system cannot watch a regular file or a device like it, which is always ready: \
                  read or write it in `spawn_blocking`";
    io::Error::new(error.kind(), remedy)
}

impl<T> Async<T> {
    /// Waits until a read may succeed. It may still fail with `WouldBlock`.
    pub async fn readable(&self) -> io::Result<()> {
        self.0.waits().ready(Way::Read).await
    }

    /// Waits until a write may succeed. It may still fail with `WouldBlock`.
    pub async fn writable(&self) -> io::Result<()> {
        self.0.waits().ready(Way::Write).await
    }

    /// Calls `read` until it does not fail with `WouldBlock`, waiting in between.
    pub async fn read_with<R>(&self, mut read: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0
            .waits()
            .io(Way::Read, || self.0.call(|| read(&self.1)))
            .await
    }

    /// Calls `write` until it does not fail with `WouldBlock`, waiting in between.
    pub async fn write_with<R>(&self, mut write: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0
            .waits()
            .io(Way::Write, || self.0.call(|| write(&self.1)))
            .await
    }

    /// Calls `read` once, without waiting.
    ///
    /// If it fails with `WouldBlock`, the next [`readable`](Self::readable) waits for a new event.
    pub fn try_read_with<R>(&self, read: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.0
            .waits()
            .try_io(Way::Read, || self.0.call(|| read(&self.1)))
    }

    /// Calls `write` once, without waiting.
    ///
    /// If it fails with `WouldBlock`, the next [`writable`](Self::writable) waits for a new event.
    pub fn try_write_with<R>(&self, write: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.0
            .waits()
            .try_io(Way::Write, || self.0.call(|| write(&self.1)))
    }

    /// Borrows the wrapped value.
    pub fn get_ref(&self) -> &T {
        &self.1
    }

    /// Borrows the wrapped value mutably.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.1
    }

    /// Returns the wrapped value, which blocks again if it did before, unless a
    /// [duplicate](Self::new) is still wrapped.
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
        watched
            .waits()
            .poll_io(Way::Read, cx, || watched.call(|| inner.read(buffer)))
    }
}

impl<T: Write> AsyncWrite for Async<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self(watched, inner) = self.get_mut();
        watched
            .waits()
            .poll_io(Way::Write, cx, || watched.call(|| inner.write(buffer)))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self(watched, inner) = self.get_mut();
        // A full pipe must not hold up a flush that has nothing to write.
        match watched
            .waits()
            .try_io(Way::Write, || watched.call(|| inner.flush()))
        {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                watched
                    .waits()
                    .poll_io(Way::Write, cx, || watched.call(|| inner.flush()))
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
