//! The token that stands for a ready task.

use std::fmt;

use crate::base::{Flags, Id, Slot};
use crate::raw::{Attributes, TaskRef};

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

    /// Reads and clears the reason why a task in a ready queue is there.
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
pub struct Ready {
    pub(crate) id: Id,
    /// The slot, token_version, priority and reason. As two plain words, a token travels in registers.
    packed: u64,
}

const REASON_SHIFT: u32 = 32;

#[inline]
fn pack(task: &TaskRef) -> u64 {
    let Attributes {
        priority,
        token_version,
        ..
    } = task.attributes.get();
    u64::from(task.slot().0) | u64::from(priority) << 48 | u64::from(token_version) << 56
}

impl Ready {
    /// Makes a token, and the task's earlier ones stale.
    #[inline]
    pub(crate) fn issue(task: &TaskRef, reason: Reason) -> Self {
        task.attributes.update(|attributes| Attributes {
            token_version: attributes.token_version.wrapping_add(1),
            ..attributes
        });
        Self {
            id: task.id,
            packed: pack(task) | (reason as u64) << REASON_SHIFT,
        }
    }

    #[inline]
    pub(crate) fn slot(&self) -> Slot {
        Slot(self.packed as u32)
    }

    /// Whether this is the newest token issued for `task`.
    #[inline]
    pub(crate) fn stands_for(&self, task: &TaskRef) -> bool {
        task.id == self.id && task.attributes.get().token_version == (self.packed >> 56) as u8
    }

    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.id
    }

    /// The task's priority.
    #[inline]
    pub fn priority(&self) -> u8 {
        (self.packed >> 48) as u8
    }

    /// Why the task is ready.
    #[inline]
    pub fn reason(&self) -> Reason {
        [
            Reason::Spawned,
            Reason::Woken,
            Reason::Yielded,
            Reason::External,
        ][(self.packed >> REASON_SHIFT) as usize & 3]
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ready")
            .field("id", &self.id)
            .field("priority", &self.priority())
            .field("reason", &self.reason())
            .finish()
    }
}
