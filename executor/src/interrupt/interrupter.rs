//! Raising signals from any thread.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::controller::Controller;
use super::line::Line;
use super::{BoxError, Signal};
use crate::executor::Executor;
use crate::join_error::Doom;
use crate::key::Key;
use crate::scheduler::{Core, Tether, context, turn};
use crate::task::Task;

/// Interrupts an executor from any thread: a GUI's stop button.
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
    line: Arc<Line>,
    tether: Tether,
}

impl Executor {
    /// A handle that interrupts this executor from any thread.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter::new(&self.core)
    }
}

impl Interrupter {
    fn new(core: &Core) -> Self {
        Self {
            line: Arc::clone(&Controller::of(core).line),
            tether: core.remote_handles.tie(core.address),
        }
    }

    /// The interrupter of the current executor.
    ///
    /// # Panics
    /// Outside an executor.
    #[track_caller]
    pub fn current() -> Self {
        Self::new(&context::expect("Interrupter::current"))
    }

    /// As [`raise`](super::raise). Error is delivered between polls only.
    #[track_caller]
    pub fn raise(&self, signal: Signal) {
        if signal != Signal::Error {
            return self.line.ring(signal.bit());
        }
        _ = self.tether.executor.post(Location::caller(), |location| {
            Box::new(move || {
                let core = context::expect("a job");
                Controller::of(&core).raise(&core, Signal::Error, location);
            })
        });
    }

    /// Ends `task`, unless it has finished, as [`Action::Fail`](super::Action::Fail) does.
    ///
    /// A pool's task belongs to no one executor, so any interrupter ends it, on whichever worker.
    ///
    /// # Panics
    /// If `task` belongs to another executor.
    #[track_caller]
    pub fn fail(&self, task: &Task, error: impl Into<BoxError>) {
        if let Some(guest) = task.as_guest() {
            // If the task is the caller, its very next checkpoint must see the failure.
            turn::with(|turn| turn.checkpoints.set(0));
            return guest.fail(Doom::new(error.into()));
        }
        assert!(
            task.key == Key::NONE || task.key.executor() == self.tether.executor.id,
            "task {} belongs to another executor: use that one's `interrupter`",
            task.id()
        );
        self.line
            .post_failure(task.key, task.id(), Doom::new(error.into()));
    }
}

impl fmt::Debug for Interrupter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupter").finish_non_exhaustive()
    }
}
