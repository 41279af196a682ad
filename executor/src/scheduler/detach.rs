//! What becomes of a task, and of its result, once its handle is gone.

use super::Core;
use crate::flags::Flags;
use crate::join_error::JoinError;
use crate::raw::TaskRef;

impl Core {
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
    pub(super) fn dispose(&self, task: &TaskRef) -> Option<JoinError> {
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
