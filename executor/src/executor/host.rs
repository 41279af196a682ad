//! Running inside a loop that someone else owns: a game's, or a GUI's.

use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::Executor;
use crate::base::RunError;
use crate::scheduler::{Core, Goal, Run, context};
use crate::wait::WaitNumber;

/// Methods for a *host*: a program with a loop of its own, such as a game or a GUI.
///
/// None of them sleeps. `tick`, `run_until_stalled` and `run_for` first wake the tasks that wait in
/// [`next_tick`], and panic if they are called inside a task of the same executor.
impl Executor {
    /// Polls each task that is ready now, once. What becomes ready meanwhile waits for the next call.
    ///
    /// In that one poll a task may do 65,536 operations that need no wait, far more than the usual
    /// [budget](crate::task::coop), so that it can take a whole frame's messages.
    ///
    /// ```
    /// use fred_executor::{Executor, yield_now};
    ///
    /// let executor = Executor::new();
    /// let task = executor.spawn(yield_now());
    /// executor.tick().unwrap();
    /// assert!(!task.is_finished());
    /// executor.tick().unwrap();
    /// assert!(task.is_finished());
    /// ```
    #[track_caller]
    pub fn tick(&self) -> Result<(), RunError> {
        Run::begin(&self.core, "tick").until(Goal::Tick)
    }

    /// Runs tasks until none is ready.
    ///
    /// A task that yields for ever is always ready, and so keeps this from returning.
    #[track_caller]
    pub fn run_until_stalled(&self) -> Result<(), RunError> {
        Run::begin(&self.core, "run_until_stalled").until(Goal::Stalled(None))
    }

    /// Runs tasks until none is ready, or until the real time given as `budget` has passed.
    ///
    /// It polls one task at least, and cannot cut a poll short. A long task should call
    /// [`checkpoint`](crate::checkpoint), which yields when the time is up.
    ///
    /// It reads the clock only now and then. If polls suddenly turn slow, it overruns by one such
    /// poll and about 2 ms. A helper thread keeps it to that bound; the process has one, started on
    /// first need.
    #[track_caller]
    pub fn run_for(&self, budget: Duration) -> Result<(), RunError> {
        Run::begin(&self.core, "run_for").until(Goal::Stalled(Some(budget)))
    }

    /// Whether a run would have anything to do at once. Tasks in [`next_tick`] do not count.
    pub fn has_work(&self) -> bool {
        self.core.has_work()
    }

    /// Sets a callback that is called when the executor has work, so that a host can sleep until
    /// then.
    ///
    /// It is called when a task is woken or spawned from outside, and when a run returns with
    /// work left; then not again until a run has begun. Any thread may call it, so it should only
    /// post an event to the host's loop. It replaces any earlier callback.
    ///
    /// ```
    /// let (events, inbox) = std::sync::mpsc::channel();
    /// let executor = fred_executor::Executor::new();
    /// executor.on_work(move || _ = events.send(()));
    ///
    /// let task = executor.spawn(fred_executor::yield_now());
    /// while !task.is_finished() {
    ///     inbox.recv().unwrap();
    ///     executor.tick().unwrap();
    /// }
    /// assert!(inbox.try_recv().is_err());
    /// ```
    pub fn on_work(&self, callback: impl Fn() + Send + Sync + 'static) {
        self.core.host().listen(&self.core, Arc::new(callback));
    }
}

/// Waits for the host's next frame: its next call of [`tick`](Executor::tick),
/// [`run_until_stalled`](Executor::run_until_stalled) or [`run_for`](Executor::run_for).
///
/// `run`, `block_on`, `run_all` and `run_until` never end this wait.
///
/// # Panics
/// If it is polled outside an executor.
///
/// # Cancel safety
/// Dropping it loses nothing.
///
/// # Example
/// ```
/// use fred_executor::{Executor, next_tick};
///
/// let executor = Executor::new();
/// let task = executor.spawn(next_tick());
/// executor.run_until_stalled().unwrap();
/// assert!(!task.is_finished());
/// executor.run_until_stalled().unwrap();
/// assert!(task.is_finished());
/// ```
#[inline]
pub fn next_tick() -> impl Future<Output = ()> {
    NextTick(None)
}

/// Holds its executor and its wait there, from its first poll until it is ready.
struct NextTick(Option<(Rc<Core>, WaitNumber)>);

impl Future for NextTick {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some((core, number)) = &self.0 else {
            let core = context::expect("next_tick");
            let number = core.host().tick_waits().begin(cx.waker());
            self.0 = Some((core, number));
            return Poll::Pending;
        };
        let waits = core.host().tick_waits();
        if waits.has_ended(*number) {
            self.0 = None;
            return Poll::Ready(());
        }
        waits.set_waker(*number, cx.waker());
        Poll::Pending
    }
}

impl Drop for NextTick {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn give_up((core, number): (Rc<Core>, WaitNumber)) {
            core.host().tick_waits().cancel(number);
        }

        if let Some(wait) = self.0.take() {
            give_up(wait);
        }
    }
}
