//! What a task shares with its abort handles: whether it has finished, and how many they are.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::mailbox::Address;

/// This many tasks share one allocation.
const FLAGS_PER_BLOCK: usize = 32;

struct Block {
    executor: Address,
    finished: [AtomicBool; FLAGS_PER_BLOCK],
    handles: [AtomicUsize; FLAGS_PER_BLOCK],
}

/// Hands out the flags of one executor.
#[derive(Default)]
pub(super) struct FlagAllocator(Cell<Option<FlagOwner>>);

impl FlagAllocator {
    /// A new flag's two ends.
    pub fn allocate(&self, executor: Address) -> (FlagOwner, FinishedFlag) {
        let FlagOwner(block, index) = self.0.take().unwrap_or_else(|| {
            let block = Block {
                executor,
                finished: Default::default(),
                handles: std::array::from_fn(|_| AtomicUsize::new(1)),
            };
            FlagOwner(Rc::new(Arc::new(block)), 0)
        });
        let next = (index + 1 < FLAGS_PER_BLOCK).then(|| FlagOwner(Rc::clone(&block), index + 1));
        self.0.set(next);
        let flag = FinishedFlag(Some(Arc::clone(&block)), index);
        (FlagOwner(block, index), flag)
    }
}

/// The task's end. The `Rc` spares the executor's thread an atomic count.
#[expect(clippy::redundant_allocation)]
pub(super) struct FlagOwner(Rc<Arc<Block>>, usize);

impl FlagOwner {
    pub fn set(self) {
        self.0.finished[self.1].store(true, Release);
    }

    pub fn share(&self) -> FinishedFlag {
        FinishedFlag::new(&self.0, self.1)
    }

    /// Once this is false, any abort that a handle posted before its drop is in the mailbox.
    pub fn is_shared(&self) -> bool {
        self.0.handles[self.1].load(Acquire) != 0
    }
}

/// An abort handle's end, which any thread may hold.
pub(crate) struct FinishedFlag(Option<Arc<Block>>, usize);

impl FinishedFlag {
    pub const SET: Self = Self(None, 0);

    fn new(block: &Arc<Block>, index: usize) -> Self {
        block.handles[index].fetch_add(1, Relaxed);
        Self(Some(Arc::clone(block)), index)
    }

    pub fn is_set(&self) -> bool {
        let block = self.0.as_ref();
        block.is_none_or(|block| block.finished[self.1].load(Acquire))
    }
}

impl Clone for FinishedFlag {
    fn clone(&self) -> Self {
        let block = self.0.as_ref();
        block.map_or(Self::SET, |block| Self::new(block, self.1))
    }
}

impl Drop for FinishedFlag {
    fn drop(&mut self) {
        // Without the last handle, a sleeping executor may be in a deadlock that it can now prove.
        if let Some(block) = self.0.as_ref().filter(|_| !self.is_set())
            && block.handles[self.1].fetch_sub(1, Release) == 1
            && !block.executor.is_on_this_thread()
        {
            block.executor.unpark();
        }
    }
}

impl fmt::Debug for FinishedFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_set().fmt(f)
    }
}
