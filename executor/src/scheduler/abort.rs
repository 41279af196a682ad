//! Ending a task from outside it.

use std::panic::Location;

use super::{Core, Doom, turn};
use crate::error::RunError;
use crate::flags::Flags;
use crate::raw::TaskRef;

impl Core {
    /// Has the run loop drop the task's future before its next poll.
    pub fn abort(&self, task: TaskRef) {
        if !task.flags.any(Flags::DONE | Flags::ABORTED | Flags::ROOT) {
            task.flags.insert(Flags::ABORTED);
            self.doomed.push_back(task);
            self.ask_for_attention();
        }
    }

    /// As `abort`, but the task ends with an error.
    pub fn doom(&self, task: TaskRef, doom: Doom) {
        if task.flags.any(Flags::DONE) {
            return;
        }
        if self.key_of(&task) == turn::key() {
            self.record_exit(doom, Location::caller());
        } else if task.flags.any(Flags::ROOT) {
            self.report_fault(RunError::Failed(doom.into_error(self.origin(&task))));
        } else {
            // As with exits, the first one counts.
            if !self.dooms.borrow().contains_key(&task.id) {
                self.dooms.borrow_mut().insert(task.id, doom);
            }
            self.abort(task);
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
        self.begin_turn(&task);
        self.fail(task, None);
    }
}
