//! The run loop.
//!
//! It makes one test before each poll. Everything rare (mail, aborts, lane turns, the end of the
//! run, going to sleep) sits behind that test, in [`Core::attend`].

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

use super::context::Entered;
use super::poll::Root;
use super::sources::{Occasion, Source};
use super::{Core, Mode, Supervisor, context, turn};
use crate::error::{Failures, RunError};
use crate::flags::Flags;
use crate::join_error::drop_quietly;
use crate::key::Key;
use crate::mailbox;
use crate::policy::Reason;
use crate::raw::{Birth, Standing, TaskRef};
use crate::trim::Trim;

/// How many polls a lane gets before the next lane, and a stack before the queue behind it.
pub(super) const TURN: u64 = 61;

/// When a run ends.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// When this root task is done.
    Root(&'a TaskRef),
    /// When no task is left.
    AllDone,
    /// When no task is ready, or at the deadline.
    Stalled(Option<Instant>),
    /// When each task that was ready at the start has had a poll.
    Tick,
}

/// A run in progress. Dropping it, even by a panic, leaves the executor ready for the next.
pub(crate) struct Run<'a> {
    core: &'a Core,
    root: Option<TaskRef>,
    _outer_turn: turn::Suspended,
    _entered: Entered,
}

impl<'a> Run<'a> {
    /// Starts a run for the public method `caller`.
    #[track_caller]
    pub fn begin(core: &'a Rc<Core>, caller: &str) -> Self {
        assert!(
            core.mode.get() == Mode::Host,
            "`{caller}` was called from inside a task of the same executor, which is already \
             running: `.await` the future instead, or `spawn` it"
        );
        core.set_mode(Mode::Tasks);
        core.countdown.set(0);
        Self {
            core,
            root: None,
            _outer_turn: turn::Suspended::new(core.may_skip_yields.get()),
            _entered: Entered::new(core),
        }
    }

    /// Runs until `root` is ready.
    #[track_caller]
    pub fn block_on(&mut self, root: Root<'_>) -> Result<(), RunError> {
        let task = self.core.storage.insert_bare(Birth {
            location: Location::caller(),
            flags: Flags::ROOT | Flags::QUEUED,
            standing: Standing::default(),
        });
        self.root = Some(task.clone());
        // What the host woke before this call became ready before the root did.
        self.core.deliver_events();
        self.core.enqueue(task.clone(), Reason::Spawned);
        self.core.drive(Goal::Root(&task), root)
    }

    pub fn until(&mut self, goal: Goal<'_>) -> Result<(), RunError> {
        let core = self.core;
        if !matches!(goal, Goal::AllDone) {
            core.deliver_events();
            core.deliver_from_sources(Occasion::Thorough);
            if !core.tick_waiters.is_empty() {
                context::run_as(core, || core.as_events(|| core.tick_waiters.wake_all()));
            }
        }
        match goal {
            Goal::Stalled(deadline) => core.quantum.cut_off.set(deadline),
            Goal::Tick => {
                core.settle(Key::NONE)?;
                core.pick_batch();
            }
            _ => {}
        }
        core.drive(goal, &mut |_| Poll::Pending)
    }

    /// Deals with what dropping the root future has left to do.
    pub fn settle(&mut self) -> Result<(), RunError> {
        self.core.settle(Key::NONE)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let core = self.core;
        if let Some(root) = self.root.take() {
            core.withdraw(&root);
            root.flags.insert(Flags::DONE | Flags::QUEUED);
            core.forget_kept_waker(&root);
            core.spans.end(&root);
            drop_quietly(core.take_exit());
        }
        core.end_turn();
        core.stopped.set(false);
        core.quantum.cut_off.set(None);
        core.trim();
        core.set_mode(Mode::Host);
        if core.host_listens.get() && core.has_work() {
            core.tell_host();
        }
    }
}

impl Core {
    fn drive(&self, goal: Goal<'_>, root: Root<'_>) -> Result<(), RunError> {
        let first_poll = self.countdown.polls();
        context::run_as(self, || {
            loop {
                match self.attend(goal, first_poll) {
                    Continue(task) => self.poll_one(task, root),
                    Break(outcome) => return outcome,
                }
                match goal {
                    Goal::Tick => self.poll_batch(root),
                    _ => self.poll_active_lane(root),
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
            self.countdown.set(super::memory::POLLS_PER_SAMPLE);
            let last = turn::key();
            self.end_turn();
            // Asked before the mail is read, as a job posts its failure before it lets go.
            let had_unfinished_work = matches!(goal, Goal::AllDone)
                && self.sources.iter().any(Source::has_unfinished_work);
            self.trim_if_load_is_steady();
            self.look_at_sources_if_due();
            if let Err(error) = self.settle(last) {
                return Break(Err(error));
            }
            let (reached, after_each_poll) = match goal {
                Goal::Root(root) => (root.flags.any(Flags::DONE), false),
                Goal::AllDone => (self.live.get() == 0 && !had_unfinished_work, false),
                Goal::Stalled(None) => (false, false),
                Goal::Stalled(Some(deadline)) => (
                    self.countdown.polls() > first_poll && Instant::now() >= deadline,
                    true,
                ),
                Goal::Tick => (self.batch.is_empty(), false),
            };
            if reached {
                return Break(Ok(()));
            }
            let batched = self.batch.pop_front();
            let is_tick = matches!(goal, Goal::Tick);
            // What a failed tick has left goes before the lanes' own tasks.
            let after_each_poll = after_each_poll || batched.is_some() && !is_tick;
            if let Some(task) = batched.or_else(|| self.pick()) {
                let turn_ends_at = self.turn_ends_at.get().filter(|_| !is_tick);
                let stops = [turn_ends_at, self.sources.due_at.get()];
                let next_stop = stops.into_iter().flatten().min().unwrap_or(u64::MAX);
                let turn = next_stop.saturating_sub(self.countdown.polls());
                self.countdown.limit(if after_each_poll { 0 } else { turn });
                self.countdown.count_one_anyway();
                return Continue(task);
            }
            if self.has_work() || self.countdown.is_over() {
                continue;
            }
            if !matches!(goal, Goal::Stalled(_)) {
                // With no task left, `run_all` waits for blocking jobs, the last of which may just have ended.
                self.idle(!had_unfinished_work);
                continue;
            }
            // What this run's tasks did may have made a socket ready.
            if self.countdown.polls() > first_poll {
                self.deliver_from_sources(Occasion::Thorough);
            }
            if !self.has_work() && !self.countdown.is_over() {
                return Break(Ok(()));
            }
        }
    }

    /// Does all that has been put off until between two polls, and says if the run must end.
    /// `last` is the task that was polled last.
    fn settle(&self, last: Key) -> Result<(), RunError> {
        self.end_turn();
        self.deliver_events();
        if let Some(supervisor) = self.supervisor() {
            supervisor.between_polls(self, last);
        }
        loop {
            self.reap_and_report();
            if self.policy_changes.borrow().is_empty() {
                break;
            }
            self.change_policies();
        }
        turn::with(|turn| turn.may_skip_yield.set(self.may_skip_yields.get()));
        match self.faults.borrow_mut().pop() {
            Some(fault) => Err(fault),
            None if self.stopped.take() => Err(RunError::Stopped),
            None => Ok(()),
        }
    }

    /// Lets in what has happened outside this executor's tasks.
    fn deliver_events(&self) {
        if self.address.mailbox.has_mail() || self.mail_is_crowded.get() {
            self.as_events(|| self.read_mail());
        }
    }

    pub(super) fn read_mail(&self) {
        let mut wakes = self.mail.take();
        let jobs = self.address.mailbox.take(&mut wakes);
        self.mail_is_crowded.set(mailbox::is_crowd(&wakes, &jobs));
        if self.mail_is_crowded.get() {
            self.countdown.limit(TURN);
        }
        for key in wakes.drain(..) {
            self.wake_key(key);
        }
        wakes.trim(self.settings.capacity);
        self.mail.set(wakes);
        for job in jobs {
            job();
        }
    }

    /// Whether anything has come up for the run loop, given that it had no work when this poll began.
    #[cfg(feature = "pool")]
    #[inline]
    pub fn has_news(&self) -> bool {
        self.countdown.is_over() || !self.ready.is_empty() || self.address.mailbox.has_mail()
    }

    /// Whether a run would have anything to do at once.
    pub fn has_work(&self) -> bool {
        self.lane_has_work(&self.active.borrow())
            || !self.rotation.borrow().is_empty()
            || !self.batch.is_empty()
            || !self.doomed.is_empty()
            || !self.faults.borrow().is_empty()
            || self.address.mailbox.has_mail()
            || self.supervisor().is_some_and(Supervisor::has_pending)
    }

    pub fn report_fault(&self, fault: RunError) {
        if self.mode.get() == Mode::Gone {
            return drop(Failures::from_iter([fault]));
        }
        self.faults.borrow_mut().push(fault);
        self.interrupt_soon();
        self.tell_host();
    }

    pub fn stop(&self) {
        self.stopped.set(true);
        self.interrupt_soon();
        self.tell_host();
    }
}
