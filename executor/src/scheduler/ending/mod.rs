//! How a task ends: by returning, by a request, or by an abort; and who is told.

mod outcome;
mod reports;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use super::{Core, Joiner, Mode};
use crate::base::{
    FailReason, Flags, Id, JoinError, LaneId, Payload, RunError, Slot, drop_in_order, drop_quietly,
    keep_first,
};
use crate::raw::{TaskQueue, TaskRef};
use crate::wait::{Events, current_poll};
pub(crate) use outcome::{Ending, ExitValue, Request};
pub(super) use reports::Reports;

const IN_SCOPED_TASK: &str =
    "cannot end a scoped task, whose result may borrow: return the value instead";

/// The endings that have been asked for and not yet carried out.
#[derive(Default)]
pub(super) struct Endings {
    /// The tasks whose futures are to be dropped before the next poll.
    aborted: TaskQueue,
    /// The errors that some of those are to end with.
    fail_reasons: RefCell<BTreeMap<Id, FailReason>>,
    /// The running task's own request. At other times it is a spent one, kept for its allocation.
    request: Cell<Option<Request>>,
}

impl Endings {
    pub fn has_aborted(&self) -> bool {
        !self.aborted.is_empty()
    }

    /// Records how the running task wants to end. Only its first request counts.
    fn set_request(&self, make: impl FnOnce(Option<Request>) -> Request) {
        if !current_poll::has(Events::EXITED) {
            current_poll::note(Events::EXITED);
            self.request.set(Some(make(self.request.take())));
        }
    }

    /// The request made in this poll, if there was one.
    #[inline]
    pub fn take_request(&self) -> Option<Request> {
        current_poll::has(Events::EXITED).then(|| self.request.take())?
    }

    #[inline]
    fn take_fail_reason(&self, task: &TaskRef) -> Option<FailReason> {
        let mut reasons = self.fail_reasons.borrow_mut();
        (!reasons.is_empty()).then(|| reasons.remove(&task.id))?
    }

    pub fn trim(&self, capacity: usize) {
        self.aborted.trim(capacity);
    }

    pub fn close(&self) {
        drop_quietly((self.request.take(), self.aborted.take()));
    }
}

impl Core {
    /// Has the running task end with `value` when its poll returns.
    pub fn exit<T: 'static>(&self, value: T, location: &'static Location<'static>) {
        self.endings
            .set_request(|spent| Request::exit(value, location, spent));
    }

    /// Has the running task end with an error when its poll returns.
    pub fn fail_running(&self, reason: FailReason) {
        self.endings.set_request(|_| Request::Fail(reason));
    }

    /// Has the run loop drop the task's future before its next poll.
    pub fn abort(&self, task: TaskRef) {
        if !task.flags.any(Flags::DONE | Flags::ABORTED | Flags::ROOT) {
            task.flags.insert(Flags::ABORTED);
            self.endings.aborted.push_back(task);
            self.countdown.expire();
            self.host.tell(self);
        }
    }

    /// As `abort`, but the unfinished task ends with an error. Only the first error counts.
    pub(super) fn fail(&self, task: TaskRef, reason: FailReason) {
        if self.key_of(&task) == current_poll::key() {
            self.fail_running(reason);
        } else if task.flags.any(Flags::ROOT) {
            let error = reason.into_error(self.extras.identity(&task));
            self.hooks().end_run(RunError::Failed(error));
        } else if !self.endings.fail_reasons.borrow().contains_key(&task.id) {
            self.endings
                .fail_reasons
                .borrow_mut()
                .insert(task.id, reason);
            self.abort(task);
        }
    }

    /// Cancels the aborted tasks and delivers errors, until neither leads to more of the other.
    pub(super) fn cancel_aborted(&self) {
        let hook = || self.observers.safe_points();
        while self.endings.has_aborted()
            || hook().is_some_and(|hook| hook.flush_errors(self.hooks()))
        {
            while let Some(task) = self.endings.aborted.pop_front() {
                self.cancel(task);
            }
            self.end_poll();
        }
    }

    pub(super) fn cancel(&self, task: TaskRef) {
        if task.flags.any(Flags::DONE | Flags::ROOT) {
            // A task that was failed during its own poll may have returned in that poll.
            return drop_quietly(self.endings.take_fail_reason(&task));
        }
        self.lanes.dequeue(self, &task);
        self.begin_poll(&task);
        self.end_early(task, None);
    }

    /// Aborts every task of the scope that is running.
    pub fn abort_scoped(&self) {
        let tasks = self.storage.tasks().filter(TaskRef::is_scoped);
        tasks.for_each(|task| self.abort(task));
    }

    /// The task's scope is over, so its future is dropped, or else its result.
    pub fn end_scoped(&self, task: TaskRef) {
        if !task.flags.any(Flags::DONE) {
            self.cancel(task.clone());
            self.end_poll();
        }
        // The raw guard would drop this next, and could not report it.
        if !task.is_empty() {
            // A destructor may still poll the handle.
            task.flags.insert(Flags::CANCELLED);
            self.drop_unread(&task);
        }
    }

    /// Ends a task that has panicked, asked to end, or been aborted.
    #[inline(never)]
    pub(super) fn end_early(&self, task: TaskRef, mut panic: Option<Payload>) {
        keep_first(&mut panic, task.clear());
        let reason = self.endings.take_fail_reason(&task);
        let identity = || self.extras.identity(&task);
        match Ending::decide(panic, self.endings.take_request(), reason, identity) {
            Ending::Exit(mut exit) => match exit.move_into(&task) {
                true => self.endings.request.set(Some(Request::Exit(exit))),
                false if task.is_scoped() => {
                    task.put_failure(exit.refuse(identity(), IN_SCOPED_TASK))
                }
                false => task.put_failure(exit.mismatch(identity(), task.output_name())),
            },
            Ending::Failed(error) => task.put_failure(error),
            Ending::Cancelled => task.flags.insert(Flags::CANCELLED),
        }
        self.finish(task);
    }

    /// Publishes the result that `task` holds.
    #[inline(always)]
    pub(super) fn finish(&self, task: TaskRef) {
        let flags = task.flags.get();
        task.flags.insert(Flags::DONE | Flags::QUEUED);
        self.counts.count_end();
        self.spans.end(&task);
        if flags.intersects(Flags::EXTRAS | Flags::DETACHED | Flags::WAKER_CLONED)
            || task.lane() != LaneId::DEFAULT
        {
            self.finish_unusual(task);
        } else if task.link.get() != 0 {
            self.wake_slot(Slot(task.link.get()));
        }
    }

    /// This spares a plain detached task the long prologue of `finish_in_full`.
    #[inline(never)]
    fn finish_unusual(&self, task: TaskRef) {
        let is_only_detached =
            task.lane() == LaneId::DEFAULT && !task.flags.any(Flags::EXTRAS | Flags::WAKER_CLONED);
        if !is_only_detached || !task.has_nothing_to_drop() {
            self.finish_in_full(task);
        }
    }

    #[inline(never)]
    fn finish_in_full(&self, task: TaskRef) {
        // This is read first, as a joiner that drops the handle disposes of the result itself.
        let was_detached = task.flags.any(Flags::DETACHED);
        self.liveness.forget(&task);
        if task.flags.any(Flags::EXTRAS) {
            self.tell_joiner(&task);
        } else if !was_detached {
            self.wake_slot(Slot(task.link.get()));
        }
        if was_detached {
            self.drop_unread(&task);
        }
        // This comes last, as a waker or the result's destructor may spawn into the lane.
        self.lanes.remove_task(self, &task);
    }

    fn tell_joiner(&self, task: &TaskRef) {
        let Some(joiner) = self.extras.finish(task) else {
            return;
        };
        let told = catch_unwind(AssertUnwindSafe(|| match joiner {
            Joiner::Task(slot, _) => self.wake_slot(slot),
            Joiner::Waker(wakeup) => wakeup.wake(),
            Joiner::Collector(collector, index) => collector.finished(index),
        }));
        // A foreign waker's panic must not unwind through the scheduler, nor be lost.
        if let Err(panic) = told {
            let error = JoinError::new(self.extras.identity(task), Some(panic));
            self.hooks().report_unread(error);
        }
    }

    /// The task's handle is being dropped.
    pub fn detach(&self, task: &TaskRef) {
        task.flags.insert(Flags::DETACHED);
        if !task.flags.any(Flags::DONE) {
            self.extras.set_joiner(task, None);
        } else if task.has_nothing_to_drop() {
            self.extras.remove(task);
        } else if !task.is_busy() {
            // It is busy if its scope is dropping its result, and that result held this handle.
            let task = task.clone();
            drop_in_order(move || Self::with_owner(&task, |core| core.drop_unread(&task)));
        }
        if self.mode() == Mode::Closed {
            self.extras.trim(0);
        }
    }

    /// Drops the result of a finished task that has no handle, and reports its failure.
    #[inline]
    fn drop_unread(&self, task: &TaskRef) {
        let failure = task.take_failure().or_else(|| {
            let panic = task.clear().err()?;
            Some(JoinError::new(self.extras.identity(task), Some(panic)))
        });
        self.extras.remove(task);
        if let Some(error) = failure {
            self.hooks().report_unread(error);
        }
    }
}
