//! The Alarm signal's timer.

use std::cell::RefCell;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use super::controller::Controller;
use super::pending::PendingSignals;
use crate::scheduler::hooks::OwnedHooks;
use crate::time::{Instant, Sleep, sleep, sleep_until};

/// When to raise [`Signal::Alarm`](super::Signal::Alarm), by the executor's
/// [clock](crate::time::Clock).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alarm {
    /// Never.
    Off,
    /// Once, this long from now.
    After(Duration),
    /// Repeatedly, with this period, counted from now. Several missed periods raise it only once.
    Every(Duration),
}

/// Sets when the current executor raises [`Signal::Alarm`](super::Signal::Alarm), in place of any
/// earlier setting.
///
/// # Panics
/// Outside an executor, or if the period of [`Alarm::Every`] is zero.
///
/// # Example
/// ```
/// use fred_executor::interrupt::{self, Action, Alarm, Signal};
/// use fred_executor::time::{Clock, Duration};
/// use fred_executor::{Executor, RunError};
///
/// let outcome = Executor::builder().clock(Clock::Virtual).build().try_run(async {
///     interrupt::set_handler(Signal::Alarm, |_| Action::Stop);
///     interrupt::set_alarm(Alarm::After(Duration::from_secs(60)));
///     std::future::pending::<()>().await
/// });
/// assert!(matches!(outcome, Err(RunError::Stopped)));
/// ```
#[track_caller]
pub fn set_alarm(alarm: Alarm) {
    assert!(
        alarm != Alarm::Every(Duration::ZERO),
        "an alarm's period cannot be zero: for every safe point, use Poll"
    );
    let executor = OwnedHooks::current("interrupt::set_alarm");
    let hooks = executor.get();
    let controller = Controller::of(hooks);
    let next = match alarm {
        Alarm::Off => None,
        Alarm::After(delay) => Some((sleep(delay), None)),
        Alarm::Every(period) => Some((sleep(period), Some(period))),
    };
    controller.alarm.set(next, &controller.signals);
    hooks.request_safe_point();
}

/// The next deadline, and the period. The sleep is armed only to end the executor's own sleep: a
/// checkpoint compares its deadline with the clock.
#[derive(Default)]
pub(super) struct AlarmClock(RefCell<Option<(Sleep, Option<Duration>)>>);

impl AlarmClock {
    fn set(&self, mut next: Option<(Sleep, Option<Duration>)>, signals: &Arc<PendingSignals>) {
        if let Some((sleep, _)) = &mut next {
            let waker = Waker::from(Arc::clone(signals));
            if sleep
                .poll_deadline(&mut Context::from_waker(&waker))
                .is_ready()
            {
                waker.wake();
            }
        }
        self.0.replace(next);
    }

    /// Whether the alarm is due. If so, it is set for its next period.
    pub fn is_due(&self, signals: &Arc<PendingSignals>) -> bool {
        let Some((due, period)) = self.0.borrow_mut().take_if(|(sleep, _)| sleep.is_elapsed())
        else {
            return false;
        };
        let next = period.map(|period| {
            let now = Instant::now();
            let into_period = (now - due.deadline()).as_nanos() % period.as_nanos();
            (
                sleep_until(now - Duration::from_nanos(into_period as u64) + period),
                Some(period),
            )
        });
        self.set(next, signals);
        true
    }
}
