//! Ticks at a steady period.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::{Instant, Sleep, sleep, sleep_until};

/// A tick this late or less is not missed.
const TOLERANCE: Duration = Duration::from_millis(5);

/// Makes an [`Interval`] that ticks at once, and then every `period`.
///
/// # Panics
/// If `period` is zero.
///
/// # Example
/// ```
/// use fred_executor::Executor;
/// use fred_executor::time::{Clock, Duration, interval};
///
/// Executor::builder().clock(Clock::Virtual).build().run(async {
///     let mut seconds = interval(Duration::from_secs(1));
///     let first = seconds.tick().await;
///     assert_eq!(seconds.tick().await - first, Duration::from_secs(1));
/// });
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    Interval::new(sleep(Duration::ZERO), period)
}

/// Makes an [`Interval`] that ticks at `start`, and then every `period`.
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    Interval::new(sleep_until(start), period)
}

/// What an [`Interval`] does after a tick that was taken over 5 ms late.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissedTickBehavior {
    /// Ticks at once, as often as it takes to catch up.
    #[default]
    Burst,
    /// Ticks a whole period after the late tick, and counts from there.
    Delay,
    /// Leaves the missed ticks out, and keeps to the original schedule.
    Skip,
}

/// A timer that ticks at a steady period, made by [`interval`] or [`interval_at`].
///
/// It is also a `Stream` of the times at which the ticks were due.
#[derive(Debug)]
pub struct Interval {
    next: Sleep,
    period: Duration,
    on_miss: MissedTickBehavior,
}

impl Interval {
    #[track_caller]
    fn new(next: Sleep, period: Duration) -> Self {
        assert!(
            !period.is_zero(),
            "an interval's period cannot be zero: to run as often as possible, use `yield_now`"
        );
        Self {
            next,
            period,
            on_miss: MissedTickBehavior::default(),
        }
    }

    /// Waits for the next tick, and returns the time at which it was due.
    ///
    /// # Cancel safety
    /// Dropping the future uses up no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// Polls for the next tick, and gives the time at which it was due.
    ///
    /// Only the waker of the latest call is woken.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.next).poll(cx));
        let (due, now) = (self.next.deadline(), Instant::now());
        let late = now - due;
        self.reset_at(match self.on_miss {
            MissedTickBehavior::Delay if late > TOLERANCE => now + self.period,
            MissedTickBehavior::Skip if late > TOLERANCE => {
                let into_period = late.as_nanos() % self.period.as_nanos();
                now - Duration::from_nanos(into_period as u64) + self.period
            }
            _ => due + self.period,
        });
        Poll::Ready(due)
    }

    /// Puts the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick due now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Puts the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(Instant::now() + after);
    }

    /// Puts the next tick at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        Pin::new(&mut self.next).reset(deadline);
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.on_miss
    }

    /// Sets what it does after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.on_miss = behavior;
    }

    /// The time between two ticks.
    pub fn period(&self) -> Duration {
        self.period
    }
}

impl futures_core::Stream for Interval {
    type Item = Instant;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Instant>> {
        self.poll_tick(cx).map(Some)
    }
}
