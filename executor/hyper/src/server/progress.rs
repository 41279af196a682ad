//! Seeing from outside hyper whether a connection's writes get anywhere.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

/// Only the connection's task reads it. It is atomic because an upgrade needs the stream to be `Send`.
#[derive(Default)]
pub(super) struct Progress {
    written: AtomicUsize,
    is_blocked: AtomicBool,
}

impl Progress {
    /// How many bytes have been written. It wraps.
    pub fn written(&self) -> usize {
        self.written.load(Relaxed)
    }

    /// Whether the last write, flush or close had to wait.
    pub fn is_blocked(&self) -> bool {
        self.is_blocked.load(Relaxed)
    }
}

/// A stream that records its [`Progress`].
pub(super) struct Watched<T> {
    stream: T,
    progress: Arc<Progress>,
    /// A socket's flush succeeds at once, even while a write waits for room.
    write_waits: bool,
}

impl<T> Watched<T> {
    pub fn new(stream: T, progress: Arc<Progress>) -> Self {
        Self {
            stream,
            progress,
            write_waits: false,
        }
    }

    fn note_write(&mut self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.write_waits = outcome.is_pending();
        self.progress.is_blocked.store(self.write_waits, Relaxed);
        if let Poll::Ready(Ok(len)) = outcome {
            let written = self.progress.written().wrapping_add(len);
            self.progress.written.store(written, Relaxed);
        }
        outcome
    }

    fn note_flush(&self, outcome: Poll<io::Result<()>>) -> Poll<io::Result<()>> {
        let is_blocked = self.write_waits || outcome.is_pending();
        self.progress.is_blocked.store(is_blocked, Relaxed);
        outcome
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note_write(outcome)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write_vectored(cx, buffers);
        self.note_write(outcome)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_flush(cx);
        self.note_flush(outcome)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_close(cx);
        self.note_flush(outcome)
    }
}
