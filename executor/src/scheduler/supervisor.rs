//! Where interrupts and the watchdog plug into the scheduler. With neither, it pays nothing.

use std::rc::Rc;

use super::Core;
use crate::join_error::JoinError;
use crate::key::Key;
use crate::raw::TaskRef;

/// What a supervisor has found at a checkpoint.
#[derive(Default)]
pub(crate) struct Verdict {
    /// The task holds a mask, and so must not yield.
    pub is_masked: bool,
    /// The next checkpoint must be looked at too.
    pub counts_each: bool,
}

/// Is given control at safe points.
pub(crate) trait Supervisor {
    /// Between two polls, whenever the run loop attends. `last` is the task polled just before.
    fn between_polls(&self, core: &Core, last: Key);

    /// At each checkpoint that does more than count down.
    fn at_checkpoint(&self, core: &Core) -> Verdict;

    /// Takes an error that nobody will read, or gives it back for the standard rule.
    fn take_error(&self, core: &Core, error: JoinError) -> Result<(), JoinError>;

    /// Delivers the errors that it has taken, and nothing else. Tells whether there were any.
    fn flush_errors(&self, core: &Core) -> bool;

    /// Whether a signal waits to be delivered.
    fn has_pending(&self) -> bool;
}

/// Is told of every poll, which keeps the run loop off its fast path.
pub(crate) trait Observer {
    fn before_poll(&self, core: &Core, task: &TaskRef);
    fn after_poll(&self);
}

/// Calls `after_poll` when it is dropped, as the root's poll may unwind.
pub(super) struct Observed<'a>(&'a dyn Observer);

impl Drop for Observed<'_> {
    fn drop(&mut self) {
        self.0.after_poll();
    }
}

impl Core {
    #[inline]
    pub(super) fn supervisor(&self) -> Option<&dyn Supervisor> {
        self.supervisor.get().map(Rc::as_ref)
    }

    pub(super) fn observe(&self, task: &TaskRef) -> Option<Observed<'_>> {
        let observer = &**self.observer.get()?;
        self.end_turn();
        observer.before_poll(self, task);
        Some(Observed(observer))
    }
}
