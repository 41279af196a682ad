//! Between the I/O traits of `futures::io` and those of hyper.
//!
//! smol-hyper has such an adapter, but it zeroes all of hyper's buffer at every read, and does not
//! let hyper make vectored writes.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::{self, ReadBuf, ReadBufCursor};

/// The most that one read takes.
const READ_SIZE: usize = 64 * 1024;

thread_local! {
    /// hyper's buffer is uninitialized, so safe code must either zero it or copy into it. Copying
    /// what has arrived is cheaper, and leaves the pages of an idle connection untouched.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Gives hyper's I/O traits to a stream that has those of `futures::io`, and the other way round.
///
/// It keeps no bytes, and passes on every flush and close.
///
/// The other way round is for a connection that has been upgraded:
///
/// ```
/// use futures::AsyncReadExt;
/// use hyper::{Request, Response, StatusCode, body::Incoming, header::UPGRADE};
///
/// fn switch_to_echo(request: Request<Incoming>) -> hyper::http::Result<Response<String>> {
///     fred_executor::spawn(async move {
///         if let Ok(upgraded) = hyper::upgrade::on(request).await {
///             let (input, mut output) = fred_hyper::Io::new(upgraded).split();
///             _ = futures::io::copy(input, &mut output).await;
///         }
///     });
///     let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
///     response.header(UPGRADE, "echo").body(String::new())
/// }
/// ```
#[derive(Debug)]
pub struct Io<T>(T);

impl<T> Io<T> {
    /// Wraps `stream`.
    pub fn new(stream: T) -> Self {
        Self(stream)
    }

    /// The stream.
    pub fn inner(&self) -> &T {
        &self.0
    }

    /// The stream.
    pub fn inner_mut(&mut self) -> &mut T {
        &mut self.0
    }

    /// Gives the stream back.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: Unpin> Io<T> {
    fn stream(self: Pin<&mut Self>) -> Pin<&mut T> {
        Pin::new(&mut self.get_mut().0)
    }
}

impl<T: AsyncRead + Unpin> rt::Read for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // The buffer is taken and not borrowed, as the stream may be a tunnel through another `Io`.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        let room = cursor.remaining().min(READ_SIZE);
        if scratch.len() < room {
            scratch.resize(room, 0);
        }
        let outcome = self.stream().poll_read(cx, &mut scratch[..room]);
        let outcome = outcome.map_ok(|len| cursor.put_slice(&scratch[..len]));
        _ = SCRATCH.try_with(|kept| kept.set(scratch));
        outcome
    }
}

impl<T: AsyncWrite + Unpin> rt::Write for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    /// `futures::io` has no way to ask. Our sockets and rustls's streams have vectored writes, and any
    /// other stream is still correct, as it writes one buffer at a time.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, buffers)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_close(cx)
    }
}

impl<T: rt::Read + Unpin> AsyncRead for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        ready!(self.stream().poll_read(cx, buffer.unfilled()))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }
}

impl<T: rt::Write + Unpin> AsyncWrite for Io<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.stream().poll_write_vectored(cx, buffers)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream().poll_shutdown(cx)
    }
}
