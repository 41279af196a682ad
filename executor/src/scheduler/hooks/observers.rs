//! Features that are given control around polls. An executor that has none pays nothing for them.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Hooks;
use crate::base::{Flags, Id, Identity, JoinError, Key, TaskAddress};
use crate::policy::Reason;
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
    fn before_poll(&self, _hooks: Hooks<'_>, _task: Identity) {}

    fn after_poll(&self) {}

    /// Whether `task`, which is about to be polled, must instead wait for [`Hooks::release_task`].
    fn holds_back(&self, _hooks: Hooks<'_>, _task: TaskAddress) -> bool {
        false
    }

    /// After [`Hooks::report_ready_tasks`], this is called as each task is queued.
    fn task_is_ready(&self, _task: Id) {}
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

    pub fn holds_back(&self, core: &Core, task: &TaskRef) -> bool {
        self.polls.get().is_some_and(|observer| {
            core.end_poll();
            !task.flags.any(Flags::ROOT) && observer.holds_back(core.hooks(), core.address_of(task))
        })
    }

    pub fn task_is_ready(&self, task: Id) {
        self.polls
            .get()
            .inspect(|observer| observer.task_is_ready(task));
    }

    pub fn begin_poll(&self, core: &Core, task: &TaskRef) -> Option<ObservedPoll<'_>> {
        let observer = &**self.polls.get()?;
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

    /// Call this before the first run.
    pub fn report_ready_tasks(self) {
        self.0.lanes.report_ready_tasks();
    }

    /// Queues a task that the poll observer has held back, unless it has ended meanwhile.
    pub fn release_task(self, task: TaskAddress) {
        if let Some(task) = self.0.find_unfinished(task) {
            self.0.lanes.enqueue(self.0, task, Reason::Woken);
        }
    }

    pub fn set_poll_observer(self, observer: Rc<dyn PollObserver>) {
        self.0.observers.polls.get_or_init(|| observer);
    }
}
