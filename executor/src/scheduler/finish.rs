//! The end of a task: by returning, by `exit`, or by a failure.

use std::any::{Any, type_name};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use super::Core;
use super::turn::{self, Events};
use crate::flags::Flags;
use crate::join_error::{Doom, JoinError, Payload, discard, drop_quietly};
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
    /// The error, if this is not a call of `exit` but the task being failed.
    pub fn take_doom(&mut self) -> Option<Doom> {
        self.value.downcast_mut::<Option<Doom>>()?.take()
    }

    /// Panics, because the task's result is not of the value's type.
    pub fn mismatch(&self, result_type: &str) -> ! {
        panic!(
            "`exit` at {} was given the type `{}`, but this task's result has the type `{result_type}`: \
             give it that, naming the type if need be, as in `exit::<{result_type}>(..)`",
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
        if let Some(doom) = exit.take_doom() {
            task.put_failure(doom.into_error(self.origin(&task)));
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
        let doom = self.dooms.borrow_mut().remove(&task.id);
        if let Some(doom) = doom.filter(|_| panic.is_none()) {
            task.put_failure(doom.into_error(self.origin(&task)));
        } else if panic.is_some() {
            task.put_failure(JoinError::new(self.origin(&task), panic));
        } else {
            task.flags.insert(Flags::CANCELLED);
        }
        self.finish(task);
    }

    /// Publishes the result that `task` holds.
    #[inline(always)]
    pub(super) fn finish(&self, task: TaskRef) {
        let flags = task.flags.get();
        task.flags.insert(Flags::DONE | Flags::QUEUED);
        self.live.update(|live| live - 1);
        self.spans.end(&task);
        if flags.intersects(Flags::EXTRAS | Flags::DETACHED | Flags::WAKER_KEPT)
            || task.lane() != LaneId::DEFAULT
        {
            self.finish_with_more(task);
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
    fn finish_with_more(&self, task: TaskRef) {
        let is_only_detached =
            task.lane() == LaneId::DEFAULT && !task.flags.any(Flags::EXTRAS | Flags::WAKER_KEPT);
        if !is_only_detached || !task.has_nothing_to_drop() {
            self.finish_with_all(task);
        }
    }

    #[inline(never)]
    fn finish_with_all(&self, task: TaskRef) {
        // Read first: a watcher that drops the handle disposes of the result itself.
        let detached = task.flags.any(Flags::DETACHED);
        self.forget_kept_waker(&task);
        if task.flags.any(Flags::EXTRAS) {
            self.announce_finish(&task);
        } else if !detached {
            self.wake_slot(Slot(task.link.get()));
        }
        if detached && let Some(error) = self.dispose(&task) {
            self.report_unobserved(error);
        }
        // Last, as a waker or the result's destructor may spawn into the lane.
        if task.lane() != LaneId::DEFAULT {
            self.leave_lane(task.lane());
        }
    }

    /// The task has ended, so its wakers no longer stand against a deadlock.
    pub(super) fn forget_kept_waker(&self, task: &TaskRef) {
        if task.flags.any(Flags::WAKER_KEPT) {
            self.kept_wakers.update(|kept| kept - 1);
        }
    }

    /// The task's handle is being dropped.
    pub fn detach(&self, task: &TaskRef) {
        task.flags.insert(Flags::DETACHED);
        if !task.flags.any(Flags::DONE) {
            return self.watch(task, None);
        }
        if task.has_nothing_to_drop() {
            return self.remove_extras(task);
        }
        // A result may hold another task's handle, and so on: such a chain must not recurse.
        if self.is_disposing.replace(true) {
            return self.undisposed.push_back(task.clone());
        }
        let mut errors = Vec::from_iter(self.dispose(task));
        while let Some(task) = self.undisposed.pop_back() {
            errors.extend(self.dispose(&task));
        }
        self.is_disposing.set(false);
        errors
            .into_iter()
            .for_each(|error| self.report_unobserved(error));
    }

    /// Drops the result of a finished task that has no handle, and returns its failure.
    #[inline]
    fn dispose(&self, task: &TaskRef) -> Option<JoinError> {
        let failure = match task.take_failure() {
            None if task.has_nothing_to_drop() => None,
            None => task
                .clear()
                .err()
                .map(|panic| JoinError::new(self.origin(task), Some(panic))),
            failure => failure,
        };
        self.remove_extras(task);
        failure
    }
}
