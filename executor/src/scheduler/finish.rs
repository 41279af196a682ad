//! The end of a task: storing its failure, and telling whoever waits.

use super::Core;
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{JoinError, Payload, drop_quietly, keep_first};
use crate::key::{LaneId, Slot};
use crate::raw::TaskRef;

impl Core {
    /// Ends a task with a panic, or without one as cancelled. The first panic counts.
    #[inline(never)]
    pub(super) fn fail(&self, task: TaskRef, mut panic: Option<Payload>) {
        keep_first(&mut panic, task.clear());
        let mut exit = self.take_exit();
        let doom = self.dooms.borrow_mut().remove(&task.id);
        let doom = doom.or_else(|| exit.as_mut()?.take_doom());
        drop_quietly(exit);
        let failed = doom.map(|doom| doom.into_error(self.origin(&task)));
        if panic.is_some() {
            let mut error = JoinError::new(self.origin(&task), panic);
            error.attach(failed.filter(JoinError::must_be_read).map(RunError::Failed));
            task.put_failure(error);
        } else if let Some(error) = failed {
            task.put_failure(error);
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
        if task.lane() != LaneId::DEFAULT {
            self.leave_gate(&task);
        }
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
}
