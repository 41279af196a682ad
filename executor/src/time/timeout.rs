//! Giving up on a future at a deadline.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{error, fmt, io};

use super::{Instant, Sleep, sleep, sleep_until};
use crate::task::coop;

/// Waits for `future`, but gives up with [`Elapsed`] once `duration` has passed since this call.
///
/// The future is polled first, so a result that is ready beats the deadline. The timeout cannot cut
/// a poll short, but it does fire if the future keeps using up the task's
/// [budget](crate::task::coop).
///
/// # Panics
/// If `future` has to wait outside this crate's executors.
///
/// # Cancel safety
/// It is as cancel safe as `future`, which is dropped with it.
///
/// # Example
/// ```
/// use fred_executor::time::{Duration, timeout};
///
/// fred_executor::run(async {
///     let limit = Duration::from_millis(1);
///     assert_eq!(timeout(limit, async { 7 }).await, Ok(7));
///     assert!(timeout(limit, std::future::pending::<()>()).await.is_err());
/// });
/// ```
#[inline]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        future: future.into_future(),
        sleep: sleep(duration),
        is_overdue: false,
    }
}

/// Waits for `future`, but gives up with [`Elapsed`] at `deadline`.
///
/// Otherwise it is [`timeout`].
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout {
        future: future.into_future(),
        sleep: sleep_until(deadline),
        is_overdue: false,
    }
}

pin_project_lite::pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Timeout<F> {
        #[pin]
        future: F,
        sleep: Sleep,
        is_overdue: bool,
    }
}

impl<F> Timeout<F> {
    /// Borrows the wrapped future.
    pub fn get_ref(&self) -> &F {
        &self.future
    }

    /// Borrows the wrapped future mutably.
    pub fn get_mut(&mut self) -> &mut F {
        &mut self.future
    }

    /// Returns the wrapped future, which then has no deadline.
    pub fn into_inner(self) -> F {
        self.future
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Poll::Ready(output) = this.future.as_mut().poll(cx) {
            return Poll::Ready(Ok(output));
        }
        let was_armed = this.sleep.is_armed();
        ready!(this.sleep.poll_deadline(cx));
        // A timer fires only once the sockets' events are in. One that was never armed has had no such care.
        if !was_armed
            && crate::scheduler::hooks::with_current(|hooks| {
                hooks.is_some_and(|hooks| hooks.catch_up())
            })
            && let Poll::Ready(output) = this.future.poll(cx)
        {
            return Poll::Ready(Ok(output));
        }
        // A loop of timeouts that have already passed must not hold the thread, so one that finds
        // the budget spent yields, but only once.
        if !std::mem::replace(this.is_overdue, true) {
            ready!(coop::poll_consume(cx));
        }
        Poll::Ready(Err(Elapsed(())))
    }
}

/// The error of a [`timeout`] whose deadline came before its future had finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed(());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the deadline has passed")
    }
}

impl error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(elapsed: Elapsed) -> Self {
        Self::new(io::ErrorKind::TimedOut, elapsed)
    }
}
