//! A run of memory cut into blocks of one size, and lists of such runs.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;

use super::RECYCLE;
use super::header::Header;
use super::memory::layout;
use super::payload::STEP;
use super::segments::SegmentId;
use super::storage::{Owner, Storage};
use crate::base::{ExecutorId, Slot};

/// A slot is a chunk's number, then this many bits of the block's offset, in steps.
pub(super) const OFFSET_BITS: u32 = if RECYCLE { 13 } else { 4 };
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;
/// A cache line under the most that those bits can address. The chunks in a huge page then start in
/// different cache sets, and do not evict each other's headers.
pub(super) const MAX_BYTES: usize = 64 * 1024 - 64;
const FIRST_BLOCK: usize = size_of::<Chunk>();

type FreeLink = Option<NonNull<Header>>;

// Rule 4: a slot can hold the offset of every block.
const _: () = {
    let last_block = if RECYCLE {
        MAX_BYTES - STEP
    } else {
        FIRST_BLOCK
    };
    assert!(last_block / STEP <= OFFSET_MASK as usize);
};

/// Where a chunk's memory came from.
#[derive(Clone, Copy)]
pub(super) enum Backing {
    /// It is an allocation of its own.
    Allocator,
    Reserve(SegmentId),
    HugePage(SegmentId),
}

/// The start of a chunk. Its blocks follow.
#[repr(C, align(8))]
pub(super) struct Chunk {
    free: Cell<FreeLink>,
    /// See rule 3.
    pub used: Cell<u32>,
    /// How many bytes the blocks cover.
    span: Cell<u32>,
    /// 2^32 / stride, rounded up: `n * inverse`, wrapping, is below it just when stride divides `n`.
    inverse: Cell<u32>,
    pub class: Cell<u32>,
    pub number: u32,
    bytes: u32,
    pub executor: ExecutorId,
    pub backing: Backing,
    /// See rule 3.
    pub owner: Cell<Option<Rc<dyn Owner>>>,
    /// Valid while `owner` is set. See rule 3.
    pub storage: Cell<NonNull<Storage>>,
    previous: Cell<Option<ChunkPtr>>,
    next: Cell<Option<ChunkPtr>>,
}

const fn stride(class: usize) -> usize {
    size_of::<Header>() + class * STEP
}

/// The size of a chunk with exactly `blocks` blocks of this class.
pub(super) const fn bytes_for(class: usize, blocks: usize) -> usize {
    FIRST_BLOCK + blocks * stride(class)
}

/// How many blocks of this class a chunk of `bytes` holds.
pub(super) const fn blocks_in(class: usize, bytes: usize) -> usize {
    (bytes - FIRST_BLOCK) / stride(class)
}

/// Points to an allocated chunk (rule 4). No copy is used after [`ChunkPtr::free`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ChunkPtr(NonNull<Chunk>);

impl Deref for ChunkPtr {
    type Target = Chunk;

    #[inline]
    fn deref(&self) -> &Chunk {
        // SAFETY: rules 4 and 8.
        unsafe { self.0.as_ref() }
    }
}

impl ChunkPtr {
    /// Starts a chunk with no blocks.
    ///
    /// # Safety
    /// `memory` is `bytes` of unused memory, aligned to a step, and large enough for a `Chunk`.
    /// It is a part of the segment that `backing` names, or else a whole allocation of `layout(bytes)`.
    pub unsafe fn new(
        memory: NonNull<u8>,
        bytes: usize,
        backing: Backing,
        number: u32,
        executor: ExecutorId,
    ) -> Self {
        assert!(bytes <= MAX_BYTES);
        let chunk = Chunk {
            free: Cell::new(None),
            used: Cell::new(0),
            span: Cell::new(0),
            inverse: Cell::new(0),
            class: Cell::new(u32::MAX),
            number,
            bytes: bytes as u32,
            executor,
            backing,
            owner: Cell::new(None),
            storage: Cell::new(NonNull::dangling()),
            previous: Cell::new(None),
            next: Cell::new(None),
        };
        // SAFETY: rule 4: the caller vouches for the memory.
        unsafe { memory.cast().write(chunk) };
        Self(memory.cast())
    }

    pub fn memory(self) -> NonNull<u8> {
        self.0.cast()
    }

    /// # Safety
    /// The chunk is unused and is an allocation of its own, and nothing points to it any more.
    pub unsafe fn free(self) {
        let layout = layout(self.bytes as usize);
        // SAFETY: rule 3, and `new` was given an allocation of this layout.
        unsafe { std::alloc::dealloc(self.0.as_ptr().cast(), layout) };
    }

    /// # Safety
    /// `block` is a block of an allocated chunk.
    #[inline]
    pub unsafe fn of(block: NonNull<Header>) -> Self {
        // SAFETY: rule 2: any block has a slot, and `cut` put its offset there.
        unsafe {
            let offset = ((*block.as_ptr()).slot.0 & OFFSET_MASK) as usize * STEP;
            Self(block.byte_sub(offset).cast())
        }
    }

    /// Divides an unused chunk into vacant blocks of `class`, unless it is so divided already.
    pub fn cut(self, class: usize) {
        assert_eq!(self.used.get(), 0);
        if self.class.replace(class as u32) == class as u32 {
            return;
        }
        let (stride, blocks) = (stride(class), blocks_in(class, self.bytes as usize));
        self.span.set((blocks * stride) as u32);
        self.inverse.set(u32::MAX / stride as u32 + 1);
        let (first_slot, mut free) = (self.number << OFFSET_BITS, None);
        for index in (0..blocks).rev() {
            let offset = FIRST_BLOCK + index * stride;
            // SAFETY: rules 2 and 3: the block lies within the chunk, and none is occupied.
            unsafe {
                let block = self.0.byte_add(offset).cast::<Header>();
                (&raw mut (*block.as_ptr()).slot).write(Slot(first_slot | (offset / STEP) as u32));
                (&raw mut (*block.as_ptr()).refs).write(Cell::new(0));
                block.cast::<FreeLink>().write(free);
                free = Some(block);
            }
        }
        self.free.set(free);
    }

    /// Takes a vacant block, which the caller must make occupied.
    #[inline]
    pub fn pop(self) -> Option<NonNull<Header>> {
        let block = self.free.get()?;
        // SAFETY: rule 2: a vacant block starts with its link.
        self.free.set(unsafe { block.cast::<FreeLink>().read() });
        self.used.update(|used| used + 1);
        Some(block)
    }

    /// Takes a block back, and tells whether the chunk was full.
    ///
    /// # Safety
    /// `block` came from `pop` on this chunk, and its count has just reached zero.
    #[inline]
    pub unsafe fn push(self, block: NonNull<Header>) -> bool {
        let next = self.free.replace(Some(block));
        // SAFETY: rule 2: nothing refers to the header any more.
        unsafe { block.cast::<FreeLink>().write(next) };
        self.used.update(|used| used - 1);
        next.is_none()
    }

    pub fn is_full(self) -> bool {
        self.free.get().is_none()
    }

    /// The occupied block that starts where `slot` says, if there is one.
    #[inline]
    pub fn block_at(self, slot: Slot) -> Option<NonNull<Header>> {
        let offset = (slot.0 & OFFSET_MASK) * STEP as u32;
        let distance = offset.wrapping_sub(FIRST_BLOCK as u32);
        let inverse = self.inverse.get();
        if distance >= self.span.get() || distance.wrapping_mul(inverse) >= inverse {
            return None;
        }
        // SAFETY: rules 2 and 4: a block starts here, and any block has a count.
        unsafe {
            let block = self.0.byte_add(offset as usize).cast::<Header>();
            ((*block.as_ptr()).refs.get() != 0).then_some(block)
        }
    }

    /// The slots of all its blocks.
    pub fn slots(self) -> impl Iterator<Item = Slot> + use<> {
        let first_slot = self.number << OFFSET_BITS;
        (FIRST_BLOCK..FIRST_BLOCK + self.span.get() as usize)
            .step_by(stride(self.class.get() as usize))
            .map(move |offset| Slot(first_slot | (offset / STEP) as u32))
    }
}

/// A list threaded through its chunks. A chunk is on one list at most.
#[derive(Default)]
pub(super) struct ChunkList(Cell<Option<ChunkPtr>>);

impl ChunkList {
    pub fn push(&self, chunk: ChunkPtr) {
        let next = self.0.replace(Some(chunk));
        chunk.previous.set(None);
        chunk.next.set(next);
        if let Some(next) = next {
            next.previous.set(Some(chunk));
        }
    }

    pub fn pop(&self) -> Option<ChunkPtr> {
        self.0.get().inspect(|&chunk| self.remove(chunk))
    }

    /// The list must not change while this is in use.
    pub fn iter(&self) -> impl Iterator<Item = ChunkPtr> {
        std::iter::successors(self.0.get(), |chunk| chunk.next.get())
    }

    /// Removes a chunk that is on this list.
    pub fn remove(&self, chunk: ChunkPtr) {
        let (previous, next) = (chunk.previous.take(), chunk.next.take());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.0.set(next),
        }
        if let Some(next) = next {
            next.previous.set(previous);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::payload::MAX_PAYLOAD;
    use super::*;

    #[test]
    fn the_inverse_tells_multiples_of_every_stride() {
        for stride in (0..=MAX_PAYLOAD / STEP).map(|class| stride(class) as u32) {
            let inverse = u32::MAX / stride + 1;
            for distance in (0..MAX_BYTES as u32).step_by(STEP) {
                let divides = distance.wrapping_mul(inverse) < inverse;
                assert_eq!(divides, distance % stride == 0, "{distance} by {stride}");
            }
        }
    }
}
