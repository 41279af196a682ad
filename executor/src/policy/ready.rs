//! The token that stands for a ready task.

use crate::flags::Flags;
use crate::key::{Id, Slot};
use crate::raw::TaskRef;

/// Why a task is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It has not been polled yet.
    Spawned,
    /// Another task woke it.
    Woken,
    /// It yielded, or woke itself.
    Yielded,
    /// A timer, I/O, another thread or the host woke it.
    External,
}

impl Reason {
    /// The flag that remembers this reason, where the task's state does not tell.
    #[inline]
    pub(crate) fn flag(self) -> Flags {
        match self {
            Self::Spawned | Self::Woken => Flags::empty(),
            Self::Yielded => Flags::BY_YIELD,
            Self::External => Flags::BY_EVENT,
        }
    }

    /// Reads and clears the reason why a task in a ring is there.
    #[inline]
    pub(crate) fn take(task: &TaskRef) -> Self {
        let flags = task.flags.get();
        task.flags.remove(Flags::BY_YIELD | Flags::BY_EVENT);
        if flags.contains(Flags::BY_YIELD) {
            Self::Yielded
        } else if flags.contains(Flags::BY_EVENT) {
            Self::External
        } else if flags.contains(Flags::STARTED) {
            Self::Woken
        } else {
            Self::Spawned
        }
    }
}

/// Stands for a ready task while a [`Policy`](super::Policy) holds it.
///
/// A token goes stale if its task is aborted, or if the task's priority changes, when the policy
/// is given a new one. Give stale tokens back like any other: the executor ignores them.
#[derive(Debug)]
pub struct Ready {
    pub(crate) id: Id,
    pub(crate) slot: Slot,
    pub(crate) stamp: u8,
    pub(crate) priority: u8,
    pub(crate) reason: Reason,
}

impl Ready {
    /// Makes a token, and the task's earlier ones stale.
    #[inline]
    pub(crate) fn issue(task: &TaskRef, reason: Reason) -> Self {
        let mut standing = task.standing.get();
        standing.stamp = standing.stamp.wrapping_add(1);
        task.standing.set(standing);
        Self {
            id: task.id,
            slot: task.slot(),
            stamp: standing.stamp,
            priority: standing.priority,
            reason,
        }
    }

    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.id
    }

    /// The task's priority.
    #[inline]
    pub fn priority(&self) -> u8 {
        self.priority
    }

    /// Why the task is ready.
    #[inline]
    pub fn reason(&self) -> Reason {
        self.reason
    }
}
