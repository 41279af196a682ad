//! The three things that hyper asks of a runtime: I/O, timers, and a way to spawn.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use fred_executor::time;
use futures::{AsyncRead, AsyncWrite};
use hyper::rt::{self, ReadBufCursor};

/// The most that one read takes. hyper's own buffer starts at this size.
const READ_SIZE: usize = 8192;

/// Gives hyper's I/O traits to a stream that has those of `futures::io`.
#[derive(Debug)]
pub struct Io<T>(pub T);

impl<T: AsyncRead + Unpin> rt::Read for Io<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // hyper's buffer is uninitialized, so safe code can only copy into it.
        let mut buffer = [0; READ_SIZE];
        let buffer = &mut buffer[..cursor.remaining().min(READ_SIZE)];
        let len = ready!(Pin::new(&mut self.0).poll_read(cx, buffer))?;
        cursor.put_slice(&buffer[..len]);
        Poll::Ready(Ok(()))
    }
}

impl<T: AsyncWrite + Unpin> rt::Write for Io<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_close(cx)
    }
}

/// hyper's timeouts, on the current executor's clock.
#[derive(Clone, Copy, Debug)]
pub struct Timer;

impl rt::Timer for Timer {
    fn now(&self) -> Instant {
        time::Instant::now().into()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(time::sleep(duration)))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Sleep(time::sleep_until(deadline.into())))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(mut ours) => Pin::new(&mut ours.0).reset(deadline.into()),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

struct Sleep(time::Sleep);

impl rt::Sleep for Sleep {}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx)
    }
}

/// Spawns hyper's own tasks, such as HTTP/2 streams, on the current executor.
#[derive(Clone, Copy, Debug)]
pub struct Spawn;

impl<F: Future + 'static> rt::Executor<F> for Spawn {
    fn execute(&self, future: F) {
        fred_executor::spawn(future);
    }
}
