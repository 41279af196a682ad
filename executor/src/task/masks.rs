//! One task's interrupt masks, and the failure that they defer.

use crate::base::FailReason;

/// A change to a task's [`MaskState`]. A set of signals has one bit for each.
pub(crate) enum MaskChange {
    Add(u8),
    Remove(u8),
    /// The task is to end with this error as soon as it holds no mask.
    Fail(FailReason),
}

#[derive(Default)]
pub(crate) struct MaskState {
    sets: Vec<u8>,
    pub failure: Option<FailReason>,
}

impl MaskState {
    /// Only the first failure counts. A later one is returned, to be dropped outside any lock.
    pub fn apply(&mut self, change: MaskChange) -> Option<FailReason> {
        match change {
            MaskChange::Add(set) => self.sets.push(set),
            MaskChange::Remove(set) => {
                let position = self.sets.iter().rposition(|&held| held == set)?;
                self.sets.swap_remove(position);
            }
            MaskChange::Fail(later) if self.failure.is_some() => return Some(later),
            MaskChange::Fail(reason) => self.failure = Some(reason),
        }
        None
    }

    /// All the signals that the task has masked, if it holds a mask.
    pub fn masked(&self) -> Option<u8> {
        self.sets.iter().copied().reduce(|all, set| all | set)
    }
}
