//! The future that waits for a deadline.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::arming::Arming;
use super::timers::Timers;
use super::{Clock, Instant};
use crate::key::{ExecutorId, Id};
use crate::mailbox;
use crate::scheduler::wake::Wakeup;
use crate::scheduler::{Core, context};
use crate::table::Place;
use crate::task::coop;

/// Waits until `duration` has passed since this call.
///
/// A sleep made outside any executor, and then polled on a simulated clock, counts from that poll.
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
        arming: Arming::new(deadline, Id::next(), 0, Place::NONE),
        executor: ExecutorId::NONE,
        made_outside_at: Instant::NEVER,
    }
}

/// The future of [`sleep`] and [`sleep_until`]. It is `Send`, `Sync` and `Unpin`.
///
/// It arms a timer on whichever of our executors polls it. Dropping it, on any thread, disarms
/// that. Neither allocates once the executor is warm.
///
/// # Panics
/// If it is polled outside our executors.
///
/// # Cancel safety
/// Await `&mut sleep` in a `select!`: if that loses, the deadline stands.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    arming: Arming,
    /// Where it is armed, or `NONE`.
    executor: ExecutorId,
    /// The real time that its deadline counts from, until a clock is known; and `NEVER` after.
    made_outside_at: Instant,
}

impl Sleep {
    /// When it ends.
    pub fn deadline(&self) -> Instant {
        self.arming.deadline
    }

    /// Whether its deadline has come, on the current executor's clock.
    pub fn is_elapsed(&self) -> bool {
        self.deadline() != Instant::NEVER && self.deadline() <= Instant::now()
    }

    /// Changes the deadline, also after it has passed. A task that waits for it keeps waiting.
    pub fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        let executor = self.executor;
        let mut wakeup = None;
        self.disarm(true, |taken| wakeup = Some(taken));
        self.arming.deadline = deadline;
        self.made_outside_at = Instant::NEVER;
        let Some(wakeup) = wakeup else { return };
        let core = context::expect("Sleep::reset");
        debug_assert_eq!(core.address.id, executor);
        if Timers::of(&core).has_passed(deadline) {
            wakeup.wake();
        } else {
            self.arm(&core, Timers::of(&core), wakeup);
        }
    }

    /// Polls without spending the budget.
    #[inline]
    pub(crate) fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        context::with_current(
            #[inline(always)]
            |core| self.poll_on(core.unwrap_or_else(|| no_executor()), cx.waker()),
        )
    }

    #[inline(always)]
    fn poll_on(&mut self, core: &Core, waker: &Waker) -> Poll<()> {
        let timers = Timers::of(core);
        if self.executor == core.address.id {
            if timers.rewatch(&self.arming, waker) {
                return Poll::Pending;
            }
            self.executor = ExecutorId::NONE;
        } else if self.executor != ExecutorId::NONE || self.made_outside_at != Instant::NEVER {
            self.move_to(timers);
        }
        if timers.has_passed(self.deadline()) {
            return Poll::Ready(());
        }
        self.arm(core, timers, Wakeup::new(waker));
        Poll::Pending
    }

    #[inline]
    fn cancel(&mut self) {
        self.disarm(false, drop);
    }

    #[cold]
    fn move_to(&mut self, timers: &Timers) {
        self.cancel();
        let (now, made_at) = (
            timers.now(),
            std::mem::replace(&mut self.made_outside_at, Instant::NEVER),
        );
        if timers.clock != Clock::Real
            && made_at != Instant::NEVER
            && self.deadline() != Instant::NEVER
        {
            self.arming.deadline = now + (self.deadline() - made_at);
        }
    }

    #[inline(always)]
    fn arm(&mut self, core: &Core, timers: &Timers, wakeup: Wakeup) {
        timers.arm(core, &mut self.arming, wakeup);
        self.executor = core.address.id;
    }

    /// Gives `take` what the timer would have woken, if its executor is current. If it is not, the
    /// timer is disarmed by mail, and its task woken if `wake` says so.
    #[inline(always)]
    fn disarm(&mut self, wake: bool, take: impl FnOnce(Wakeup)) {
        let executor = std::mem::replace(&mut self.executor, ExecutorId::NONE);
        if executor == ExecutorId::NONE {
            return;
        }
        context::with_current(
            #[inline(always)]
            |core| match core {
                Some(core) if core.address.id == executor => {
                    Timers::of(core).disarm(&self.arming).map_or((), take)
                }
                _ => disarm_by_mail(executor, &self.arming, wake),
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
fn disarm_by_mail(executor: ExecutorId, &arming: &Arming, wake: bool) {
    let job = move || {
        let wakeup = Timers::of(&context::expect("a job")).disarm(&arming);
        if let Some(wakeup) = wakeup.filter(|_| wake) {
            wakeup.wake();
        }
    };
    if let Some(mailbox) = mailbox::find(executor) {
        // A closed mailbox means that the timer is gone too.
        _ = mailbox.post(None, job, |job| Box::new(job));
    }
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
            self.cancel();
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
