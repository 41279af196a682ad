//! The future that waits for a deadline.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::Instant;
use super::entry::TimerEntry;
use super::timers::Timers;
use crate::base::{ExecutorId, Id, TableIndex};
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::task::coop;
use crate::wait::Wakeup;

/// Waits until `duration` has passed since this call.
///
/// If the sleep is made outside any executor, and then polled on a virtual or manual clock, it
/// counts from that poll.
///
/// ```
/// use fred_executor::time::{Duration, Instant, sleep};
///
/// fred_executor::run(async {
///     let start = Instant::now();
///     sleep(Duration::from_millis(2)).await;
///     assert!(start.elapsed() >= Duration::from_millis(2));
/// });
/// ```
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    let (now, made_outside_at) = match Instant::on_current_clock() {
        Some(now) => (now, Instant::NEVER),
        None => {
            let now = Instant::real();
            (now, now)
        }
    };
    let mut sleep = sleep_until(now + duration);
    sleep.made_outside_at = made_outside_at;
    sleep
}

/// Waits until `deadline`.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep {
        entry: TimerEntry::new(deadline, Id::next(), 0, TableIndex::NONE),
        executor: ExecutorId::NONE,
        made_outside_at: Instant::NEVER,
    }
}

/// The future of [`sleep`] and [`sleep_until`]. It is `Send`, `Sync` and `Unpin`.
///
/// It sets a timer on whichever of this crate's executors polls it. Dropping it, on any thread,
/// removes that timer. Timers reuse their memory, so in a steady state neither allocates.
///
/// # Panics
/// If it is polled outside this crate's executors.
///
/// # Cancel safety
/// Await `&mut sleep` in a `select!`: if that loses, the deadline stands.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    entry: TimerEntry,
    /// Where it is armed, or `NONE`.
    executor: ExecutorId,
    /// The real time that its deadline counts from, until a clock is known; and `NEVER` after.
    made_outside_at: Instant,
}

impl Sleep {
    /// The time at which the sleep ends.
    pub fn deadline(&self) -> Instant {
        self.entry.deadline
    }

    /// Whether its deadline has come, on the current executor's clock.
    pub fn is_elapsed(&self) -> bool {
        self.deadline() != Instant::NEVER && self.deadline() <= Instant::now()
    }

    /// Changes the deadline, even if the old one has passed. A task that is waiting then waits for
    /// the new one.
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        let mut wakeup = None;
        self.disarm(true, |taken| wakeup = Some(taken));
        self.entry.deadline = deadline;
        self.made_outside_at = Instant::NEVER;
        let Some(wakeup) = wakeup else { return };
        let executor = OwnedHooks::current("Sleep::reset");
        let hooks = executor.get();
        if Timers::of(hooks).has_passed(deadline) {
            wakeup.wake();
        } else {
            self.arm(hooks, Timers::of(hooks), wakeup);
        }
    }

    pub(super) fn is_armed(&self) -> bool {
        self.executor != ExecutorId::NONE
    }

    /// Polls without spending the budget.
    #[inline]
    pub(crate) fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        hooks::with_current(
            #[inline(always)]
            |hooks| self.poll_on(hooks.unwrap_or_else(|| no_executor()), cx.waker()),
        )
    }

    #[inline(always)]
    fn poll_on(&mut self, hooks: Hooks<'_>, waker: &Waker) -> Poll<()> {
        let timers = Timers::of(hooks);
        if self.executor == hooks.address().id {
            if timers.keep_waiting(&self.entry, waker) {
                return Poll::Pending;
            }
            self.executor = ExecutorId::NONE;
        } else if self.executor != ExecutorId::NONE || self.made_outside_at != Instant::NEVER {
            self.move_to(timers);
        }
        if timers.has_passed(self.deadline()) {
            return Poll::Ready(());
        }
        self.arm(hooks, timers, Wakeup::new(waker));
        Poll::Pending
    }

    #[cold]
    fn move_to(&mut self, timers: &Timers) {
        self.disarm(false, drop);
        let (now, made_at) = (
            timers.now(),
            std::mem::replace(&mut self.made_outside_at, Instant::NEVER),
        );
        if timers.is_skewed() && made_at != Instant::NEVER && self.deadline() != Instant::NEVER {
            self.entry.deadline = now + (self.deadline() - made_at);
        }
    }

    #[inline(always)]
    fn arm(&mut self, hooks: Hooks<'_>, timers: &Timers, wakeup: Wakeup) {
        timers.arm(hooks, &mut self.entry, wakeup);
        self.executor = hooks.address().id;
    }

    /// Gives `take` what the timer would have woken, if its executor is current. If it is not, the
    /// timer is disarmed by mail, and its task woken if `wake` says so.
    #[inline(always)]
    fn disarm(&mut self, wake: bool, take: impl FnOnce(Wakeup)) {
        let executor = std::mem::replace(&mut self.executor, ExecutorId::NONE);
        if executor == ExecutorId::NONE {
            return;
        }
        hooks::with_current(
            #[inline(always)]
            |hooks| match hooks {
                Some(hooks) if hooks.address().id == executor => {
                    Timers::of(hooks).disarm(&self.entry).map_or((), take)
                }
                _ => disarm_by_mail(executor, &self.entry, wake),
            },
        );
    }
}

#[cold]
fn no_executor() -> ! {
    panic!(
        "a timer was polled outside fred-executor: await it inside `fred_executor::run` or a \
         spawned task"
    )
}

#[cold]
fn disarm_by_mail(executor: ExecutorId, &entry: &TimerEntry, wake: bool) {
    hooks::with_executor(executor, move |hooks| {
        let wakeup = Timers::of(hooks).disarm(&entry);
        if let Some(wakeup) = wakeup.filter(|_| wake) {
            wakeup.wake();
        }
    });
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.poll_deadline(cx));
        coop::poll_consume(cx)
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        if self.executor != ExecutorId::NONE {
            self.disarm(false, drop);
        }
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep")
            .field("deadline", &self.deadline())
            .finish()
    }
}
