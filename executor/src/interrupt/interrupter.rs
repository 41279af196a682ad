//! Raising signals from any thread.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::controller::Controller;
use super::pending::PendingSignals;
use super::{BoxError, Signal};
use crate::base::{FailReason, Key};
use crate::mailbox::KeepAlive;
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::task::Task;
use crate::task::masks::MaskChange;
use crate::wait::current_poll;

/// A handle that interrupts an executor from any thread, as a GUI's stop button might.
///
/// What it raises is delivered before the next poll, or at one of the running task's next 256
/// checkpoints. Once the executor is gone, it does nothing.
///
/// ```
/// use fred_executor::{Executor, checkpoint};
///
/// let executor = Executor::new();
/// let work = executor.spawn(async {
///     loop {
///         checkpoint().await;
///     }
/// });
/// let (button, task) = (executor.interrupter(), work.task());
/// std::thread::spawn(move || button.fail(&task, "stopped by the user"));
/// assert!(executor.block_on(work).unwrap_err().is_failed());
/// ```
#[derive(Clone)]
pub struct Interrupter {
    signals: Arc<PendingSignals>,
    keep_alive: KeepAlive,
}

impl Interrupter {
    pub(crate) fn new(hooks: Hooks<'_>) -> Self {
        Self {
            signals: Arc::clone(&Controller::of(hooks).signals),
            keep_alive: hooks.keep_alive(),
        }
    }

    /// The interrupter of the current executor.
    ///
    /// # Panics
    /// Outside an executor.
    #[track_caller]
    pub fn current() -> Self {
        Self::new(OwnedHooks::current("Interrupter::current").get())
    }

    /// Raises `signal`, so that the executor calls its handler at the next [safe point](super).
    ///
    /// [`Signal::Error`] is delivered only between polls, never at a checkpoint.
    #[track_caller]
    pub fn raise(&self, signal: Signal) {
        if signal != Signal::Error {
            return self.signals.raise(signal.bit());
        }
        _ = hooks::post(
            self.keep_alive.executor(),
            Location::caller(),
            |hooks, location| {
                Controller::of(hooks).raise(hooks, Signal::Error, location);
            },
        );
    }

    /// Ends `task`, unless it has finished, and gives its handle `error`.
    ///
    /// A task that holds a [`mask`](super::mask()) ends when it drops its last one.
    ///
    /// A pool's task belongs to no one executor, so any interrupter ends it, on whichever worker.
    ///
    /// # Panics
    /// If `task` belongs to another executor.
    #[track_caller]
    pub fn fail(&self, task: &Task, error: impl Into<BoxError>) {
        let reason = FailReason::new(error.into());
        if let Some(guest) = task.as_guest() {
            // If the task is the caller, its very next checkpoint must see the failure.
            current_poll::allow_checkpoints(0);
            return guest.apply(MaskChange::Fail(reason));
        }
        let key = task.address().key;
        assert!(
            key == Key::NONE || key.executor() == self.keep_alive.executor().id,
            "task {} belongs to another executor: use that one's `interrupter`",
            task.id()
        );
        self.signals.post_failure(task.address(), reason);
    }
}

impl fmt::Debug for Interrupter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupter").finish_non_exhaustive()
    }
}
