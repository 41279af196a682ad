//! The token that stands for a ready task.

use std::fmt;

use crate::base::{Flags, Id, Slot};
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

/// A token that stands for a ready task while a [`Policy`](super::Policy) holds it.
///
/// A token goes stale if its task is aborted. It also does if the task's priority or rank changes,
/// and the policy is then given a new token. Give stale tokens back like any other: the executor
/// ignores them.
pub struct Ready {
    pub(crate) token: Token,
    pub(super) rank: i64,
}

impl Ready {
    /// The task's id.
    #[inline]
    pub fn id(&self) -> Id {
        self.token.id
    }

    /// The task's priority.
    #[inline]
    pub fn priority(&self) -> u8 {
        self.token.priority()
    }

    /// The task's [rank](crate::task::Builder::rank).
    #[inline]
    pub fn rank(&self) -> i64 {
        self.rank
    }

    /// Why the task is ready.
    #[inline]
    pub fn reason(&self) -> Reason {
        self.token.reason()
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ready")
            .field("id", &self.id())
            .field("priority", &self.priority())
            .field("rank", &self.rank)
            .field("reason", &self.reason())
            .finish()
    }
}

/// A [`Ready`] without its rank. As two plain words, it travels in registers.
pub(crate) struct Token {
    id: Id,
    /// From the lowest bits: the slot, the reason, a hash of the rank, the priority and the version.
    packed: u64,
}

const REASON_SHIFT: u32 = 32;
const RANK_SHIFT: u32 = 34;
const RANK_BITS: u32 = 14;
const PRIORITY_SHIFT: u32 = 48;
const VERSION_SHIFT: u32 = 56;

/// The version wraps, so the rank is compared as well. Rank zero hashes to zero.
#[inline]
fn hash(rank: i64) -> u64 {
    (rank as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - RANK_BITS)
}

impl Token {
    /// Makes a token, and the task's earlier ones stale.
    #[inline]
    pub fn issue(task: &TaskRef, reason: Reason, rank: i64) -> Self {
        let mut attributes = task.attributes.get();
        attributes.token_version = attributes.token_version.wrapping_add(1);
        task.attributes.set(attributes);
        Self {
            id: task.id,
            packed: u64::from(task.slot().0)
                | (reason as u64) << REASON_SHIFT
                | hash(rank) << RANK_SHIFT
                | u64::from(attributes.priority) << PRIORITY_SHIFT
                | u64::from(attributes.token_version) << VERSION_SHIFT,
        }
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        Slot(self.packed as u32)
    }

    /// Whether this is the newest token issued for `task`.
    #[inline]
    pub fn stands_for(&self, task: &TaskRef) -> bool {
        task.id == self.id
            && task.attributes.get().token_version == (self.packed >> VERSION_SHIFT) as u8
    }

    #[inline]
    pub fn has_rank(&self, rank: i64) -> bool {
        self.packed >> RANK_SHIFT & ((1 << RANK_BITS) - 1) == hash(rank)
    }

    #[inline]
    pub fn priority(&self) -> u8 {
        (self.packed >> PRIORITY_SHIFT) as u8
    }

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
