//! The end of a task: by returning, by `exit`, by a panic or by an abort.

use std::any::{Any, type_name};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use super::turn::{self, Events};
use super::{Core, Mode, OnPanic};
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{JoinError, Payload, discard, drop_quietly};
use crate::key::{LaneId, Slot};
use crate::raw::TaskRef;

/// The value given to `exit`. Its box is used again by the next exit of the same type.
pub(crate) struct Exit {
    /// An `Option` of the value's type.
    pub value: Box<dyn Any>,
    type_name: &'static str,
    pub location: &'static Location<'static>,
}

impl Exit {
    /// Panics, because the task's result is not of the value's type.
    pub fn mismatch(&self, result_type: &str) -> ! {
        panic!(
            "`exit` at {} was given a `{}`, but this task's result is a `{result_type}`: give it a \
             `{result_type}`, naming the type if need be, as in `exit::<{result_type}>(..)`",
            self.location, self.type_name,
        )
    }
}

impl Core {
    /// Records the running task's exit, unless it has made one.
    pub fn record_exit<T: 'static>(&self, value: T, location: &'static Location<'static>) {
        if turn::events().contains(Events::EXITED) {
            return;
        }
        turn::note(Events::EXITED);
        let spare = self
            .exit
            .take()
            .and_then(|exit| exit.value.downcast::<Option<T>>().ok());
        let mut slot = spare.unwrap_or_default();
        *slot = Some(value);
        self.exit.set(Some(Exit {
            value: slot,
            type_name: type_name::<T>(),
            location,
        }));
    }

    /// The exit made in this turn, if there was one.
    #[inline]
    pub fn take_exit(&self) -> Option<Exit> {
        turn::events()
            .contains(Events::EXITED)
            .then(|| self.exit.take())?
    }

    #[inline(never)]
    pub(super) fn finish_by_exit(&self, task: TaskRef) {
        if let Err(panic) = task.clear() {
            return self.fail(task, Some(panic));
        }
        let mut exit = self.take_exit().expect("an exit has a value");
        if task.put_output(&mut *exit.value) {
            self.exit.set(Some(exit));
            return self.finish(task);
        }
        // A real panic, so that the hook prints it like any other.
        let mismatch = catch_unwind(AssertUnwindSafe(|| exit.mismatch(task.output_name())));
        drop_quietly(exit);
        self.fail(task, mismatch.err());
    }

    /// Ends a task with a panic, or without one as cancelled. The first panic counts.
    #[inline(never)]
    pub(super) fn fail(&self, task: TaskRef, mut panic: Option<Payload>) {
        if let Err(later) = task.clear() {
            match panic {
                Some(_) => discard(later),
                None => panic = Some(later),
            }
        }
        drop_quietly(self.take_exit());
        if panic.is_some() || !task.flags.any(Flags::DETACHED) {
            task.put_failure(JoinError::new(self.origin(&task), panic));
        }
        self.finish(task);
    }

    /// Publishes the result that `task` holds.
    #[inline(always)]
    pub(super) fn finish(&self, task: TaskRef) {
        let flags = task.flags.get();
        task.flags.insert(Flags::DONE | Flags::QUEUED);
        self.live.update(|live| live - 1);
        if task.lane() != LaneId::DEFAULT {
            self.leave_lane(task.lane());
        }
        if flags.intersects(Flags::EXTRAS | Flags::DETACHED) {
            self.finish_with_extras(task);
        } else if task.link.get() != 0 {
            self.wake_slot(Slot(task.link.get()));
        }
    }

    #[inline(always)]
    pub(super) fn wake_slot(&self, slot: Slot) {
        if let Some(joiner) = self.storage.find(slot) {
            self.wake_task(joiner);
        }
    }

    #[inline(never)]
    fn finish_with_extras(&self, task: TaskRef) {
        // Read first: a watcher that drops the handle disposes of the result itself.
        let detached = task.flags.any(Flags::DETACHED);
        if task.flags.any(Flags::EXTRAS) {
            self.announce_finish(&task);
        }
        if detached {
            self.dispose(&task);
        }
    }

    /// The task's handle is being dropped.
    pub fn detach(&self, task: &TaskRef) {
        task.flags.insert(Flags::DETACHED);
        if task.flags.any(Flags::DONE) {
            self.dispose(task);
        } else {
            self.watch(task, None);
        }
    }

    /// Drops the result of a finished task that has no handle.
    #[inline]
    fn dispose(&self, task: &TaskRef) {
        let failure = match task.take_failure() {
            None => task
                .clear()
                .err()
                .map(|panic| JoinError::new(self.origin(task), Some(panic))),
            failure => failure,
        };
        if task.flags.any(Flags::EXTRAS) {
            self.remove_extras(task);
        }
        if let Some(error) = failure {
            self.report_unobserved(error);
        }
    }

    /// Applies the rule for a failure that nobody will read.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if self.mode.get() == Mode::Gone {
            self.settings.on_panic.apply_without_executor(error);
        } else if error.is_panic() && self.settings.on_panic == OnPanic::Stop {
            self.report_fault(RunError::UnobservedPanic(error));
        }
    }

    /// Has the run loop drop the task's future before its next poll.
    pub fn abort(&self, task: TaskRef) {
        if !task.flags.any(Flags::DONE | Flags::ABORTED | Flags::ROOT) {
            task.flags.insert(Flags::ABORTED);
            self.doomed.push_back(task);
            self.ask_for_attention();
        }
    }

    /// Cancels the aborted tasks, and those that their destructors abort.
    pub(super) fn reap(&self) {
        if self.doomed.is_empty() {
            return;
        }
        while let Some(task) = self.doomed.pop_front() {
            self.cancel(task);
        }
        self.end_turn();
    }

    pub(super) fn cancel(&self, task: TaskRef) {
        if task.flags.any(Flags::DONE | Flags::ROOT) {
            return;
        }
        self.withdraw(&task);
        self.land(&task);
        self.begin_turn(&task);
        self.fail(task, None);
    }
}

impl OnPanic {
    /// With no run left to stop, the only place for an unobserved panic is the caller.
    pub(crate) fn apply_without_executor(self, error: JoinError) {
        if self == Self::Stop && error.is_panic() && !std::thread::panicking() {
            std::panic::resume_unwind(error.into_panic());
        }
    }
}
