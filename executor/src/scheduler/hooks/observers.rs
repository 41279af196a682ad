//! Features that are given control around polls. An executor that has none pays nothing for them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Hooks;
use crate::base::{Identity, JoinError, Key};
use crate::raw::TaskRef;
use crate::scheduler::Core;

/// What a [`SafePointHook`] tells a checkpoint.
#[derive(Default)]
pub(crate) struct CheckpointAdvice {
    pub must_not_yield: bool,
    /// Whether the hook must be called at the very next checkpoint too.
    pub wants_next: bool,
}

/// Is called between polls and at checkpoints, and may take over the failures that nobody reads.
pub(crate) trait SafePointHook {
    /// Between two polls, whenever the run loop attends. `last` is the task polled just before.
    fn between_polls(&self, hooks: Hooks<'_>, last: Key);

    /// At each checkpoint that does more than count down.
    fn at_checkpoint(&self, hooks: Hooks<'_>) -> CheckpointAdvice;

    /// Takes an error that nobody will read, or gives it back for the standard rule.
    fn take_error(&self, hooks: Hooks<'_>, error: JoinError) -> Result<(), JoinError>;

    /// Delivers the errors that it has taken, and nothing else. Tells whether there were any.
    fn flush_errors(&self, hooks: Hooks<'_>) -> bool;

    /// Whether it has something to deliver at the next safe point.
    fn has_pending(&self) -> bool;
}

/// Is told of every poll, which keeps the run loop off its fast path.
pub(crate) trait PollObserver {
    fn before_poll(&self, hooks: Hooks<'_>, task: Identity);
    fn after_poll(&self);
}

/// Calls `after_poll` when it is dropped, as the root's poll may unwind.
pub(in crate::scheduler) struct ObservedPoll<'a>(&'a dyn PollObserver);

impl Drop for ObservedPoll<'_> {
    fn drop(&mut self) {
        self.0.after_poll();
    }
}

#[derive(Default)]
pub(in crate::scheduler) struct Observers {
    safe_points: OnceCell<Rc<dyn SafePointHook>>,
    polls: OnceCell<Rc<dyn PollObserver>>,
}

impl Observers {
    #[inline]
    pub fn safe_points(&self) -> Option<&dyn SafePointHook> {
        self.safe_points.get().map(Rc::as_ref)
    }

    pub fn sees_polls(&self) -> bool {
        self.polls.get().is_some()
    }

    pub fn begin_poll(&self, core: &Core, task: &TaskRef) -> Option<ObservedPoll<'_>> {
        let observer = &**self.polls.get()?;
        core.end_poll();
        observer.before_poll(core.hooks(), core.extras.identity(task));
        Some(ObservedPoll(observer))
    }
}

impl Hooks<'_> {
    pub fn set_safe_point_hook(self, hook: Rc<dyn SafePointHook>) {
        self.0.observers.safe_points.get_or_init(|| hook);
    }

    #[inline]
    pub fn has_safe_point_hook(self) -> bool {
        self.0.observers.safe_points().is_some()
    }

    pub fn set_poll_observer(self, observer: Rc<dyn PollObserver>) {
        self.0.observers.polls.get_or_init(|| observer);
    }
}
