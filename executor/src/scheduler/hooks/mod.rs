//! The one door into the scheduler for features and the pool.
//!
//! They never see a `Core`. They call [`Hooks`], and are called back as an [`EventSource`], a
//! [`SafePointHook`] or a [`PollObserver`].

mod observers;
mod sources;

use std::collections::HashSet;
use std::rc::Rc;

pub(crate) use super::ending::{Ending, Request};
pub(crate) use super::trace::interrupt as trace_interrupt;
#[cfg(feature = "tracing")]
pub(crate) use super::trace::is_on as is_tracing;
use super::{Core, Mode, context};
use crate::base::platform::Instant;
use crate::base::{
    Dump, ExecutorId, FailReason, Flags, Id, JoinError, Key, OnPanic, RunError, TaskAddress,
};
use crate::mailbox::{Address, KeepAlive, KeepAliveCount};
use crate::policy::AnyPolicy;
use crate::wait::{QueueId, current_poll};
pub(super) use observers::Observers;
pub(crate) use observers::{CheckpointAdvice, PollObserver, SafePointHook};
pub(super) use sources::Sources;
pub(crate) use sources::{EventSource, NextEvent, Phase};

/// What a feature may do to an executor.
#[derive(Clone, Copy)]
pub(crate) struct Hooks<'a>(&'a Core);

/// Keeps an executor's hooks at hand, also after it has closed.
pub(crate) struct OwnedHooks(Rc<Core>);

impl OwnedHooks {
    pub fn new(core: Rc<Core>) -> Self {
        Self(core)
    }

    /// Those of the current executor, for the public function `caller`, which needs one.
    #[track_caller]
    pub fn current(caller: &'static str) -> Self {
        Self(context::expect(caller))
    }

    #[inline]
    pub fn get(&self) -> Hooks<'_> {
        Hooks(&self.0)
    }
}

/// Calls `act` with the hooks of the executor that is running or entered on this thread.
#[inline(always)]
pub(crate) fn with_current<R>(act: impl FnOnce(Option<Hooks<'_>>) -> R) -> R {
    #[cold]
    fn with_entered<R>(act: impl FnOnce(Option<Hooks<'_>>) -> R) -> R {
        act(context::current().as_deref().map(Hooks))
    }
    context::with_running(
        #[inline(always)]
        |running| match running {
            Some(core) => act(Some(Hooks(core))),
            None => with_entered(act),
        },
    )
}

/// Calls `act` on the executor that has this id: now if it is current, and otherwise by mail.
pub(crate) fn with_executor(id: ExecutorId, act: impl FnOnce(Hooks<'_>) + Send + 'static) {
    context::with_executor(id, |core| act(Hooks(core)));
}

/// Posts `act` to one executor, or gives `value` back if that is gone.
pub(crate) fn post<T: Send + 'static>(
    executor: Address,
    value: T,
    act: fn(Hooks<'_>, T),
) -> Result<(), T> {
    executor.post(value, |value| {
        context::message(move |core| act(Hooks(core), value))
    })
}

/// A guest task's poll begins or has ended, inside a poll of the root that has this key. That
/// resets the budget, the quantum, and any request to exit or yield.
#[inline]
pub(crate) fn begin_guest_poll(root: Key) {
    current_poll::restart(root);
}

impl<'a> Hooks<'a> {
    #[inline]
    pub(super) fn new(core: &'a Core) -> Self {
        Self(core)
    }

    #[inline]
    pub fn address(self) -> Address {
        self.0.address
    }

    pub fn on_panic(self) -> OnPanic {
        self.0.settings.on_panic
    }

    #[inline]
    pub fn is_closed(self) -> bool {
        self.0.mode() == Mode::Closed
    }

    /// How many polls have begun.
    pub fn polls(self) -> u64 {
        self.0.countdown.polls()
    }

    pub fn live_tasks(self) -> usize {
        self.0.counts.live()
    }

    /// Says whether runs must repeat exactly, so that no decision may read the real clock.
    pub fn set_repeatable(self, is_repeatable: bool) {
        self.0.quantum.set_repeatable(is_repeatable);
    }

    /// Gives each `Lane` from now on a policy that `make` makes, unless it insists on its own.
    pub fn substitute_lane_policies(self, make: impl Fn() -> AnyPolicy + 'static) {
        self.0.lanes.substitute_policies(Box::new(make));
    }

    /// Runs `deliver`, whose wake-ups count as coming from outside the tasks.
    pub fn as_events(self, deliver: impl FnOnce()) {
        self.0.as_events(deliver);
    }

    /// The source of this type, if it has been added.
    #[inline(always)]
    pub fn source<S: EventSource>(self) -> Option<&'a S> {
        self.0.sources.get()
    }

    /// The source of this type, which is added on first use.
    #[inline(always)]
    pub fn source_or<S: EventSource>(self, make: impl FnOnce() -> Rc<S>) -> &'a S {
        self.source().unwrap_or_else(|| self.0.sources.add(make))
    }

    /// Has the sources checked between polls, for as long as one of them is active.
    #[inline]
    pub fn activate_sources(self) {
        self.0.sources.activate(self.0);
    }

    /// Delivers the events that a timeout must not beat, and tells whether there may have been any.
    pub fn catch_up(self) -> bool {
        self.0
            .sources
            .iter()
            .filter(|source| source.catch_up(self))
            .count()
            != 0
    }

    /// Has the run loop attend after this many more polls at the latest. Zero means before the next.
    pub fn attend_within(self, polls: u64) {
        self.0.countdown.limit(polls);
    }

    /// Gets the safe-point hook called at the very next safe point, and tells the host of that work.
    pub fn request_safe_point(self) {
        self.0.countdown.expire();
        current_poll::allow_checkpoints(0);
        self.0.host.tell(self.0);
    }

    /// Rules out a deadlock report, for a handle through which another thread could make work.
    pub fn keep_alive(self) -> KeepAlive {
        self.0.liveness.remote_handles().acquire(self.address())
    }

    /// As `keep_alive`, and also keeps a virtual clock from jumping.
    pub fn hold_clock(self) -> KeepAlive {
        self.0.liveness.clock_holds().acquire(self.address())
    }

    pub fn is_clock_held(self) -> bool {
        self.0.liveness.clock_holds().is_held()
    }

    /// During shutdown, waits until other threads have let go, and cancels what they spawn meanwhile.
    pub fn wait_for(self, holders: &KeepAliveCount) {
        let (core, start, timeout) = (self.0, Instant::now(), self.0.settings.shutdown_timeout);
        while holders.is_held() && start.elapsed() < timeout {
            core.address
                .mailbox
                .sleep(Some(timeout.saturating_sub(start.elapsed())));
            core.mail.read(core);
            core.cancel_aborted();
        }
    }

    /// Ends the run with `error` once the current poll returns, or prints it if no run is left.
    pub fn end_run(self, error: RunError) {
        self.0.reports.add(error);
        if self.is_closed() {
            drop(self.0.reports.take_all());
        }
        self.request_safe_point();
    }

    /// Offers a failure that nobody will read to the safe-point hook, or else applies `OnPanic`.
    #[cold]
    pub fn report_unread(self, error: JoinError) {
        let hook = self.0.observers.safe_points();
        let untaken = match hook.filter(|_| error.must_be_read() && !self.is_closed()) {
            Some(hook) => hook.take_error(self, error),
            None => Err(error),
        };
        untaken.unwrap_or_else(|error| self.apply_on_panic(error));
    }

    pub fn apply_on_panic(self, error: JoinError) {
        if let Some(error) = self.on_panic().ends_run(error) {
            self.end_run(error);
        }
    }

    /// The unfinished task that has this key.
    #[inline]
    pub fn find_task(self, key: Key) -> Option<TaskAddress> {
        let task = self
            .0
            .find(key)
            .filter(|task| !task.flags.any(Flags::DONE))?;
        Some(TaskAddress { key, id: task.id })
    }

    /// Ends a task with an error, unless it has finished.
    pub fn fail_task(self, task: TaskAddress, reason: FailReason) {
        if let Some(task) = self.0.find_unfinished(task) {
            self.0.fail(task, reason);
        }
    }

    /// Aborts a task that a dump has listed. This searches all the tasks.
    pub fn abort_task(self, id: Id) {
        let task = self.0.storage.tasks().find(|task| task.id == id);
        task.into_iter().for_each(|task| self.0.abort(task));
    }

    /// How the running task has asked to end, if it has.
    #[inline]
    pub fn take_request(self) -> Option<Request> {
        self.0.endings.take_request()
    }

    pub fn dump(self) -> Dump {
        super::dump::take(self.0)
    }

    /// The wait queues that event sources and the host wake, and not tasks.
    pub fn external_queues(self) -> HashSet<QueueId> {
        let queues = self.0.sources.iter().flat_map(EventSource::queues);
        queues.chain([self.0.host.tick_waits().id()]).collect()
    }

    /// Whether the executor has anything of its own to do at once.
    pub fn has_work(self) -> bool {
        self.0.has_work()
    }

    /// A quicker `has_work`, for a root that polls guest tasks and found none as its own poll began.
    #[inline]
    pub fn has_new_work(self) -> bool {
        self.0.countdown.is_over()
            || self.0.lanes.has_new_tasks()
            || self.0.address.mailbox.has_mail()
    }

    /// Counts a guest task's poll as one of the executor's. `has_new_work` must have been false.
    #[inline]
    pub fn count_guest_poll(self) {
        self.0.countdown.count();
    }
}
