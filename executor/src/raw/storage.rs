//! The task slab: chunks by size class, found again by slot.

use std::any::Any;
use std::array::from_fn;
use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use slab::Slab;

use super::RECYCLE;
use super::chunk::{self, Backing, ChunkList, ChunkPtr, MAX_BYTES, OFFSET_BITS};
use super::header::Header;
use super::memory::{allocate, layout, prefault};
use super::payload::{MAX_PAYLOAD, STEP};
use super::segments::{CHUNKS_BEFORE_HUGE_PAGES, Part, SegmentId, Segments};
use super::task_ref::TaskRef;
use crate::base::{ExecutorId, SLOT_BITS, Slot};

/// The classes up to 1 KiB. The rest are set up on first use, and stay out of the reserve.
const COMMON_CLASSES: usize = 1024 / STEP + 1;
const LARGE_CLASSES: usize = MAX_PAYLOAD / STEP + 1 - COMMON_CLASSES;
/// A header alone. It stays out of the reserve, so that `block_on` needs none.
pub(super) const BARE_CLASS: usize = 0;
/// The largest class that `capacity` plans for: futures of 256 bytes.
const SMALL_CLASS: usize = 256 / STEP;
/// This many unused chunks survive a trim, so that a steady load does not churn them.
const TRIM_SLACK: usize = 4;

/// The value that a storage is a field of.
pub(crate) trait Owner: Any {
    fn storage(&self) -> &Storage;

    /// The last future of a scope has been dropped.
    fn scope_has_ended(&self) {}
}

/// The used chunks of one size class.
#[derive(Default)]
struct Class {
    current: Cell<Option<ChunkPtr>>,
    partial: ChunkList,
}

/// The chunks of one executor, each in the place that rule 12 gives it.
pub(crate) struct Storage {
    chunks: RefCell<Slab<ChunkPtr>>,
    executor: ExecutorId,
    owner: Weak<dyn Owner>,
    reserve: Segments,
    has_reserve: Cell<bool>,
    huge_pages: Segments,
    /// How many chunks are allocations of their own.
    own_chunks: Cell<usize>,
    spare_reserved: ChunkList,
    spare_grown: ChunkList,
    spare_grown_len: Cell<usize>,
    /// One past the largest class that has had a chunk.
    classes_seen: Cell<usize>,
    is_closed: Cell<bool>,
    /// See rule 16.
    pub(super) scoped_blocks: Cell<usize>,
    pub(super) is_in_scope: Cell<bool>,
    /// How many futures the scope has, with one for its body. Safety does not depend on this.
    pub unfinished_in_scope: Cell<usize>,
    common: [Class; COMMON_CLASSES],
    large: OnceCell<Box<[Class; LARGE_CLASSES]>>,
}

impl Storage {
    #[inline]
    pub fn new(executor: ExecutorId, owner: Weak<dyn Owner>) -> Self {
        Self {
            chunks: RefCell::default(),
            executor,
            owner,
            reserve: Segments::default(),
            has_reserve: Cell::new(false),
            huge_pages: Segments::default(),
            own_chunks: Cell::new(0),
            spare_reserved: ChunkList::default(),
            spare_grown: ChunkList::default(),
            spare_grown_len: Cell::new(0),
            classes_seen: Cell::new(0),
            is_closed: Cell::new(false),
            scoped_blocks: Cell::new(0),
            is_in_scope: Cell::new(false),
            unfinished_in_scope: Cell::new(0),
            common: from_fn(|_| Class::default()),
            large: OnceCell::new(),
        }
    }

    pub(super) fn owner(&self) -> Rc<dyn Owner> {
        self.owner.upgrade().expect("a storage in use has an owner")
    }

    #[inline]
    fn class(&self, class: usize) -> &Class {
        match class.checked_sub(COMMON_CLASSES) {
            None => &self.common[class],
            Some(large) => &self
                .large
                .get_or_init(|| Box::new(from_fn(|_| Class::default())))[large],
        }
    }

    /// Sets memory aside for `tasks` small tasks of any mix of sizes. Only the first call counts.
    pub fn reserve(&self, tasks: usize) {
        if !RECYCLE || tasks == 0 || self.has_reserve.replace(true) {
            return;
        }
        let chunk_bytes = if tasks < 20_000 { 8 * 1024 } else { MAX_BYTES };
        // Each class may leave one chunk nearly empty.
        let chunks = tasks.div_ceil(chunk::blocks_in(SMALL_CLASS, chunk_bytes)) + SMALL_CLASS;
        self.reserve.reserve(chunks, chunk_bytes);
        self.chunks.borrow_mut().reserve(chunks + 1);
    }

    /// The task in `slot`, whichever that is by now.
    #[inline]
    pub fn find(&self, slot: Slot) -> Option<TaskRef> {
        // SAFETY: rule 4: nothing can borrow the table before this reference's one use.
        let chunks = unsafe { self.chunks.try_borrow_unguarded() }.ok()?;
        let chunk = *chunks.get((slot.0 >> OFFSET_BITS) as usize)?;
        // SAFETY: rule 4: `block_at` returns only occupied blocks.
        chunk
            .block_at(slot)
            .map(|block| unsafe { TaskRef::share(block) })
    }

    /// Every task, finished or not. One that comes or goes meanwhile may be missed.
    ///
    /// It does not allocate, as rule 16 needs a search that runs no foreign code.
    pub fn tasks(&self) -> impl Iterator<Item = TaskRef> {
        (0..self.chunks.borrow().capacity())
            .filter_map(|number| self.chunks.borrow().get(number).copied())
            .filter(|chunk| chunk.used.get() != 0)
            .flat_map(ChunkPtr::slots)
            .filter_map(|slot| self.find(slot))
    }

    /// Takes a vacant block, which the caller must make occupied.
    #[inline]
    pub(super) fn take_block(&self, class: usize) -> NonNull<Header> {
        match self.class(class).current.get().and_then(ChunkPtr::pop) {
            Some(block) => block,
            None => self.take_block_from_another_chunk(class),
        }
    }

    #[cold]
    fn take_block_from_another_chunk(&self, class: usize) -> NonNull<Header> {
        let chunk = self.class(class).partial.pop().unwrap_or_else(|| {
            let owner = self.owner();
            let storage = NonNull::from(owner.storage());
            assert_eq!(storage, NonNull::from(self));
            let chunk = self.unused_chunk(class);
            chunk.cut(class);
            chunk.storage.set(storage);
            chunk.owner.set(Some(owner));
            chunk
        });
        let block = chunk.pop().expect("a chunk that is not full has a block");
        if RECYCLE {
            chunk.used.update(|used| used + 1);
            self.classes_seen.update(|seen| seen.max(class + 1));
            self.replace_current(class, Some(chunk));
        }
        block
    }

    fn unused_chunk(&self, class: usize) -> ChunkPtr {
        if !RECYCLE || class == BARE_CLASS {
            return self.add_own_chunk(class, 1);
        }
        let reserved = (class < COMMON_CLASSES)
            .then(|| self.reserved_chunk())
            .flatten();
        reserved
            .or_else(|| self.pop_spare_grown())
            .unwrap_or_else(|| self.grow(class))
    }

    fn reserved_chunk(&self) -> Option<ChunkPtr> {
        let cut = || Some(self.add_part(self.reserve.take()?, Backing::Reserve));
        self.spare_reserved.pop().or_else(cut)
    }

    fn grow(&self, class: usize) -> ChunkPtr {
        if self.own_chunks.get() < CHUNKS_BEFORE_HUGE_PAGES {
            return self.add_own_chunk(class, chunk::blocks_in(class, MAX_BYTES));
        }
        // This refuses before there is memory to leak.
        self.next_chunk_number();
        loop {
            match self.huge_pages.take() {
                Some(part) => return self.add_part(part, Backing::HugePage),
                None => self.huge_pages.add_huge_page(),
            }
        }
    }

    fn pop_spare_grown(&self) -> Option<ChunkPtr> {
        let chunk = self.spare_grown.pop()?;
        self.spare_grown_len.update(|len| len - 1);
        Some(chunk)
    }

    fn next_chunk_number(&self) -> u32 {
        // The table is not borrowed during the panic below, whose hook may wake a task.
        let number = self.chunks.borrow().vacant_key();
        assert!(
            number < 1 << (SLOT_BITS - OFFSET_BITS),
            "this executor's task storage is full: bound it with `max_tasks`, or box large futures"
        );
        number as u32
    }

    fn add_own_chunk(&self, class: usize, blocks: usize) -> ChunkPtr {
        // This refuses before there is memory to leak.
        self.next_chunk_number();
        let bytes = chunk::bytes_for(class, blocks);
        let memory = allocate(layout(bytes));
        self.own_chunks.update(|chunks| chunks + 1);
        // SAFETY: rule 4: the memory is fresh from the allocator.
        unsafe { self.add_chunk(memory, bytes, Backing::Allocator) }
    }

    fn add_part(&self, part: Part, backing: fn(SegmentId) -> Backing) -> ChunkPtr {
        // SAFETY: rule 13: a part has one holder until it is given back.
        unsafe { self.add_chunk(part.memory, part.bytes, backing(part.segment)) }
    }

    /// # Safety
    /// As for [`ChunkPtr::new`].
    unsafe fn add_chunk(&self, memory: NonNull<u8>, bytes: usize, backing: Backing) -> ChunkPtr {
        let number = self.next_chunk_number();
        prefault(memory, bytes);
        // SAFETY: rule 4, as the caller vouches.
        let chunk = unsafe { ChunkPtr::new(memory, bytes, backing, number, self.executor) };
        self.chunks.borrow_mut().insert(chunk);
        chunk
    }

    /// Changes the chunk that `class` allocates from, and gives the old one its place.
    fn replace_current(&self, class: usize, next: Option<ChunkPtr>) {
        let Some(chunk) = self.class(class).current.replace(next) else {
            return;
        };
        chunk.used.update(|used| used - 1);
        if chunk.used.get() == 0 {
            // The caller borrows the owner, so this is not its last `Rc`.
            drop(chunk.owner.take());
            self.put_spare(chunk);
        } else if !chunk.is_full() {
            self.class(class).partial.push(chunk);
        }
    }

    /// Puts away a chunk that is unused, ownerless and on no list.
    fn put_spare(&self, chunk: ChunkPtr) {
        if self.is_closed.get() {
            self.free(chunk);
        } else if matches!(chunk.backing, Backing::Reserve(_)) {
            self.spare_reserved.push(chunk);
        } else if RECYCLE && chunk.class.get() as usize != BARE_CLASS {
            self.spare_grown.push(chunk);
            self.spare_grown_len.update(|len| len + 1);
        } else {
            self.free(chunk);
        }
    }

    /// Frees a chunk that is unused and on no list.
    fn free(&self, chunk: ChunkPtr) {
        self.chunks.borrow_mut().remove(chunk.number as usize);
        // SAFETY: rules 3, 4 and 12: the table held the last pointer.
        unsafe {
            match chunk.backing {
                Backing::Reserve(segment) => self.reserve.give_back(chunk.memory(), segment),
                Backing::HugePage(segment) => self.huge_pages.give_back(chunk.memory(), segment),
                Backing::Allocator => {
                    self.own_chunks.update(|chunks| chunks - 1);
                    chunk.free();
                }
            }
        }
    }

    /// Makes a block vacant. This may drop the owner, and the storage with it.
    ///
    /// # Safety
    /// `block` was occupied, and its count has just reached zero.
    #[inline]
    pub(super) unsafe fn release(block: NonNull<Header>) {
        // SAFETY: rule 3: the block has kept its chunk allocated.
        let chunk = unsafe { ChunkPtr::of(block) };
        // SAFETY: rules 2 and 3: the header stands until the push, and the chunk holds the storage.
        unsafe {
            if block.as_ref().vtable.is_scoped {
                let blocks = &chunk.storage.get().as_ref().scoped_blocks;
                blocks.update(|blocks| blocks - 1);
            }
        }
        // SAFETY: rule 2, as the caller vouches.
        let was_full = unsafe { chunk.push(block) };
        if was_full || chunk.used.get() == 0 {
            Self::refile(chunk, was_full);
        }
    }

    /// Moves a chunk that has stopped being full, or used, to its new place.
    #[cold]
    fn refile(chunk: ChunkPtr, was_full: bool) {
        let owner: Rc<dyn Owner> = chunk.owner.take().expect("a used chunk has an owner");
        // SAFETY: rule 3: `owner` lent this reference, and is dropped after its last use.
        let storage = unsafe { chunk.storage.get().as_ref() };
        let class = chunk.class.get() as usize;
        if chunk.used.get() == 0 {
            if !was_full {
                storage.class(class).partial.remove(chunk);
            }
            storage.put_spare(chunk);
        } else {
            if storage.class(class).current.get() != Some(chunk) {
                storage.class(class).partial.push(chunk);
            }
            chunk.owner.set(Some(owner));
        }
    }

    /// Gives back what a burst of tasks has left unused. Cheap when there is nothing to give.
    pub fn trim(&self) {
        if self.spare_grown_len.get() > TRIM_SLACK || self.keeps_huge_page_in_vain() {
            self.release_unused();
        }
    }

    /// Whether an unused chunk holds a huge page, in a storage that has become too small to want one.
    fn keeps_huge_page_in_vain(&self) -> bool {
        if self.huge_pages.is_empty() || self.own_chunks.get() >= CHUNKS_BEFORE_HUGE_PAGES {
            return false;
        }
        let current = (0..self.classes_seen.get()).filter_map(|it| self.class(it).current.get());
        let mut unused = current
            .filter(|chunk| chunk.used.get() == 1)
            .chain(self.spare_grown.iter());
        unused.any(|chunk| matches!(chunk.backing, Backing::HugePage(_)))
    }

    /// Frees all that no task needs, now and from now on. After this, only tasks hold the owner.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.release_unused();
        while let Some(chunk) = self.spare_reserved.pop() {
            self.free(chunk);
        }
        self.reserve.trim();
    }

    /// Frees every unused chunk outside the reserve.
    pub(super) fn release_unused(&self) {
        for class in 0..self.classes_seen.take() {
            self.replace_current(class, None);
        }
        while let Some(chunk) = self.pop_spare_grown() {
            self.free(chunk);
        }
        self.huge_pages.trim();
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        while let Some(chunk) = self.pop_spare_grown() {
            self.free(chunk);
        }
    }
}
