//! The run loop.
//!
//! It makes one test before each poll. Everything rare (mail, aborts, the end of a lane's turn, the
//! end of the run, going to sleep) sits behind that test, in [`Core::attend`].

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use super::context::{self, Entered};
use super::poll::Root;
use super::slice::Slices;
use super::{Core, Mode, memory};
use crate::base::{Failures, Flags, Key, RunError, drop_quietly};
use crate::policy::Reason;
use crate::raw::{Attributes, NewTask, TaskRef};
use crate::scheduler::hooks::{EventSource, Phase, SafePointHook};
use crate::wait::current_poll::{self, BUDGET};

/// A task gets one poll in a tick, so its budget must cover a frame's worth of messages.
const TICK_BUDGET: u32 = 65_536;

/// When a run ends.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// When this root task is done.
    Root(&'a TaskRef),
    /// When no task or blocking job is left.
    AllDone,
    /// When no task is ready, or after this much real time.
    Stalled(Option<Duration>),
    /// When each task that was ready at the start has had a poll.
    Tick,
    /// When this root task is done, when no task is ready, or when the host must have its thread back.
    Slice(&'a TaskRef, &'a Slices),
}

/// A run in progress. Dropping it, even by a panic, leaves the executor ready for the next.
pub(crate) struct Run<'a> {
    core: &'a Core,
    root: Option<TaskRef>,
    location: &'static Location<'static>,
    _entered: (Entered, current_poll::Suspended),
}

impl<'a> Run<'a> {
    /// Starts a run for the public method `caller`.
    #[track_caller]
    pub fn begin(core: &'a Rc<Core>, caller: &str) -> Self {
        core.assert_no_run(caller);
        Self::resume(core)
    }

    /// As `begin`, for the `run_until` that has the executor already.
    #[track_caller]
    pub(super) fn resume(core: &'a Rc<Core>) -> Self {
        core.set_mode(Mode::Tasks);
        core.countdown.expire();
        Self {
            core,
            root: None,
            location: Location::caller(),
            _entered: (Entered::new(core), current_poll::Suspended::new()),
        }
    }

    /// Runs until `root` is ready.
    pub fn block_on(&mut self, root: Root<'_>) -> Result<(), RunError> {
        let task = self.core.new_root(self.location);
        self.end_with(task.clone());
        self.core.queue_root(&task);
        self.core.drive(Goal::Root(&task), root)
    }

    /// Has this root task end when the run does.
    pub(super) fn end_with(&mut self, root: TaskRef) {
        self.root = Some(root);
    }

    pub fn until(&mut self, goal: Goal<'_>) -> Result<(), RunError> {
        let core = self.core;
        if !matches!(goal, Goal::AllDone) {
            core.mail.read_if_any(core);
            core.sources.deliver(core, Phase::BeforeIdle);
            if !core.host.tick_waits().is_empty() {
                context::run_as(core, || core.as_events(|| core.end_tick_waits()));
            }
        }
        match goal {
            Goal::Stalled(Some(time)) => core.deadline.set(core, time),
            Goal::Tick => {
                current_poll::set_extra_budget(TICK_BUDGET - BUDGET);
                self.settle()?;
                core.lanes.pick_batch(core);
            }
            _ => {}
        }
        core.drive(goal, &mut |_| Poll::Pending)
    }

    /// Does the work that has been put off until between two polls, and says if the run must end.
    pub fn settle(&mut self) -> Result<(), RunError> {
        self.core.settle(Key::NONE)
    }

    /// As `settle`, but takes every failure that waits to end a run.
    pub fn take_failures(&mut self) -> Failures {
        let first = self.settle().err();
        self.core.reports.take_all().preceded_by(first)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let core = self.core;
        if let Some(root) = self.root.take() {
            core.lanes.dequeue(core, &root);
            root.flags.insert(Flags::DONE | Flags::QUEUED);
            core.liveness.forget(&root);
            core.extras.remove(&root);
            core.spans.end(&root);
            drop_quietly(core.endings.take_request());
        }
        core.end_poll();
        core.sources.iter().for_each(EventSource::run_ended);
        core.refusals.run_ended();
        core.reports.forget_stop();
        core.deadline.clear();
        // A busy `run_until` would only allocate again in its next poll.
        if core.host.awaited_at().is_none() {
            memory::trim(core);
        }
        core.set_mode(Mode::Host);
        core.host.tell_if_busy(core);
    }
}

impl Core {
    /// Whether a run is on, or a `run_until` is between two of its polls.
    pub fn has_run(&self) -> bool {
        self.mode() != Mode::Host || self.host.awaited_at().is_some()
    }

    #[track_caller]
    pub(super) fn assert_no_run(&self, caller: &str) {
        assert!(
            self.mode() == Mode::Host,
            "`{caller}` was called from inside a task of the same executor, which is already \
             running: {}",
            match caller {
                "scope" => "open the scope outside, and pass it to this code",
                _ => "`.await` the future instead, or `spawn` it",
            }
        );
        if let Some(location) = self.host.awaited_at() {
            panic!(
                "`{caller}` cannot run this executor while the `run_until` at {location} does: \
                 `spawn` the future instead, or first finish or drop that `run_until`"
            );
        }
    }

    pub(super) fn new_root(&self, location: &'static Location<'static>) -> TaskRef {
        self.storage.insert_bare(NewTask {
            location,
            flags: Flags::ROOT | Flags::QUEUED,
            attributes: Attributes::default(),
        })
    }

    pub(super) fn queue_root(&self, root: &TaskRef) {
        // What the host woke before this call became ready before the root did.
        self.mail.read_if_any(self);
        self.lanes.enqueue(self, root.clone(), Reason::Spawned);
    }

    pub(super) fn drive(&self, goal: Goal<'_>, root: Root<'_>) -> Result<(), RunError> {
        let first_poll = self.countdown.polls();
        context::run_as(self, || {
            loop {
                match self.attend(goal, first_poll) {
                    Continue(task) => self.poll_one(task, root),
                    Break(outcome) => return outcome,
                }
                match goal {
                    Goal::Tick => self.lanes.poll_batch(self, root),
                    _ => self.lanes.poll_active(self, root),
                }
            }
        })
    }

    /// Does the rare work, and waits if it must, until it has a task to poll or the run is over.
    /// Counts that poll, and sets how many more may follow before the next call.
    fn attend(
        &self,
        goal: Goal<'_>,
        first_poll: u64,
    ) -> ControlFlow<Result<(), RunError>, TaskRef> {
        loop {
            self.countdown.set(memory::POLLS_PER_SAMPLE);
            let last = current_poll::key();
            self.end_poll();
            // This is asked before the mail is read, as a blocking job posts its failure first.
            let had_jobs = matches!(goal, Goal::AllDone)
                && self.sources.iter().any(EventSource::has_unfinished_work);
            self.load.trim_if_steady(self);
            self.sources.check_if_due(self);
            if let Err(error) = self.settle(last) {
                return Break(Err(error));
            }
            let has_polled = self.countdown.polls() > first_poll;
            let is_reached = match goal {
                Goal::Root(root) => root.flags.any(Flags::DONE),
                Goal::AllDone => self.counts.live() == 0 && !had_jobs,
                Goal::Stalled(_) => self.deadline.has_passed(self),
                Goal::Tick => !self.lanes.has_batch(),
                Goal::Slice(root, slices) => root.flags.any(Flags::DONE) || slices.is_over(self),
            };
            if is_reached {
                return Break(Ok(()));
            }
            if let Some(task) = self.lanes.next(self, matches!(goal, Goal::Tick)) {
                if let Goal::Slice(_, slices) = goal
                    && slices.must_wait(self, &task)
                {
                    self.lanes.put_back(task);
                    return Break(Ok(()));
                }
                self.sources.limit_countdown(self);
                self.countdown.count_one_anyway();
                return Continue(task);
            }
            let is_idle = || !self.has_work() && !self.countdown.is_over();
            match goal {
                _ if !is_idle() => {}
                Goal::Stalled(_) => {
                    // What this run's tasks did may have made a socket ready.
                    if has_polled {
                        self.sources.deliver(self, Phase::BeforeIdle);
                    }
                    if is_idle() {
                        return Break(Ok(()));
                    }
                }
                Goal::Slice(_, slices) => {
                    if !slices.jump_clock(self) {
                        self.sources.deliver(self, Phase::BeforeIdle);
                    }
                    if is_idle() {
                        return Break(Ok(()));
                    }
                }
                // If the last job has just ended, that is the end of the run and no deadlock.
                _ => self.liveness.idle(self, !had_jobs),
            }
        }
    }

    /// As [`Run::settle`]. `last` is the task that was polled last.
    #[inline(always)]
    fn settle(&self, last: Key) -> Result<(), RunError> {
        self.end_poll();
        self.mail.read_if_any(self);
        if let Some(hook) = self.observers.safe_points() {
            hook.between_polls(self.hooks(), last);
        }
        self.cancel_aborted();
        while self.lanes.apply_policy_changes(self) {
            self.cancel_aborted();
        }
        current_poll::set_may_skip_yield(self.lanes.may_skip_yields());
        self.reports.next()
    }

    /// Whether a run would have anything to do at once.
    pub fn has_work(&self) -> bool {
        self.lanes.has_work()
            || self.endings.has_aborted()
            || self.reports.has_failures()
            || self.address.mailbox.has_mail()
            || self
                .observers
                .safe_points()
                .is_some_and(SafePointHook::has_pending)
    }

    /// Runs `deliver`, whose wake-ups count as coming from outside the tasks.
    pub fn as_events<R>(&self, deliver: impl FnOnce() -> R) -> R {
        if self.mode() != Mode::Tasks {
            return deliver();
        }
        self.set_mode(Mode::Events);
        let delivered = catch_unwind(AssertUnwindSafe(deliver));
        self.set_mode(Mode::Tasks);
        delivered.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
