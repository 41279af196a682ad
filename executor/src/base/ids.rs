//! The integers that name executors, task slots and wakers.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering};

const WIDE: bool = usize::BITS >= 64;
const GENERATION_BITS: u32 = if WIDE { 16 } else { 0 };
/// How many bits of a [`Slot`] fit in a waker.
pub(crate) const SLOT_BITS: u32 = if WIDE { 32 } else { 25 };
const EXECUTOR_SHIFT: u32 = GENERATION_BITS + SLOT_BITS;
const GENERATION_MASK: usize = (1 << GENERATION_BITS) - 1;

/// Names one of the executors that are alive now. Reused once that executor is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExecutorId(usize); // Kept shifted to its place in a key.

impl ExecutorId {
    /// Matches no waker.
    pub const NONE: Self = Self(0);
    /// How many executors can be alive at once.
    pub const LIMIT: usize = usize::MAX >> EXECUTOR_SHIFT;

    pub fn from_index(index: usize) -> Option<Self> {
        (index < Self::LIMIT).then(|| Self((index + 1) << EXECUTOR_SHIFT))
    }

    pub fn index(self) -> usize {
        (self.0 >> EXECUTOR_SHIFT).wrapping_sub(1)
    }
}

/// Where a task lives in its executor's storage. Reused once the task is gone. Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(pub u32);

/// All that a waker holds: an executor, a slot, and the low bits of the task's id.
///
/// Keys repeat, so one is good only for a wake-up, where a mistake costs a spurious poll.
/// Whatever aborts or reads a task checks its whole [`Id`] too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub usize);

impl Key {
    /// Matches no task. It is the default.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn new(executor: ExecutorId, slot: Slot, id: Id) -> Self {
        let generation = id.as_u64() as usize & GENERATION_MASK;
        Self(executor.0 | (slot.0 as usize) << GENERATION_BITS | generation)
    }

    #[inline]
    pub fn executor(self) -> ExecutorId {
        ExecutorId(self.0 & usize::MAX << EXECUTOR_SHIFT)
    }

    #[inline]
    pub fn slot(self) -> Slot {
        Slot((self.0 >> GENERATION_BITS) as u32 & (u32::MAX >> (32 - SLOT_BITS)))
    }

    /// Whether this key could have been made for the task `id`.
    #[inline]
    pub fn suits(self, id: Id) -> bool {
        (self.0 ^ id.as_u64() as usize) & GENERATION_MASK == 0
    }
}

/// Identifies a task. No two tasks of a process ever share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(NonZeroU64);

impl Id {
    /// Threads take ids in batches, so that spawning needs no atomic operation.
    const BATCH: u64 = if WIDE { 1 << 16 } else { 1 << 32 };

    #[inline]
    pub(crate) fn next() -> Self {
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
        let take = |next: &Cell<u64>| {
            let id = NonZeroU64::new(next.get()).filter(|id| !id.get().is_multiple_of(Self::BATCH));
            let id = id.unwrap_or_else(Self::start_batch);
            next.set(id.get() + 1);
            Self(id)
        };
        NEXT.try_with(take).expect("it has no destructor")
    }

    #[cold]
    fn start_batch() -> NonZeroU64 {
        static BATCHES: AtomicUsize = AtomicUsize::new(0);
        NonZeroU64::MIN.saturating_add(BATCHES.fetch_add(1, Ordering::Relaxed) as u64 * Self::BATCH)
    }

    /// The id as a number, as `Display` prints it.
    #[inline]
    pub fn as_u64(self) -> u64 {
        self.0.get()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a lane of one executor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaneId(pub u16);

impl LaneId {
    /// The lane that the executor's own policy orders.
    pub const DEFAULT: Self = Self(0);
    /// Matches no lane.
    pub const NONE: Self = Self(u16::MAX);

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}
