//! Allocations that hold several chunks: those of the reserve, and huge pages (rule 13).

use std::alloc::{Layout, dealloc};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use slab::Slab;

use super::chunk::MAX_BYTES;
use super::memory::{allocate, discard, layout, set_huge};

/// A task that outlives its executor keeps its whole segment, so only a huge page is larger than this.
const MAX_SEGMENT_BYTES: usize = 512 * 1024;
const HUGE_PAGE_BYTES: usize = 2 * 1024 * 1024;

/// After this many chunks of the largest size, a storage takes huge pages. Each saves hundreds of
/// page faults and TLB misses, but a smaller storage would leave too much of one unused.
pub(super) const CHUNKS_BEFORE_HUGE_PAGES: usize = match cfg!(target_os = "linux") {
    true => 16,
    false => usize::MAX,
};

/// Names one of the segments in a [`Segments`].
#[derive(Clone, Copy)]
pub(super) struct SegmentId(u32);

/// The memory for one chunk.
pub(super) struct Part {
    pub memory: NonNull<u8>,
    pub bytes: usize,
    pub segment: SegmentId,
}

/// One bit for each part of a segment.
type PartSet = u64;

struct Segment {
    memory: NonNull<u8>,
    layout: Layout,
    part_bytes: usize,
    all: PartSet,
    /// The parts that are not handed out.
    vacant: PartSet,
    /// The vacant parts whose pages the system has been given.
    discarded: PartSet,
}

#[derive(Default)]
pub(super) struct Segments {
    all: RefCell<Slab<Segment>>,
    /// No segment before this one has a vacant part.
    first_with_room: Cell<usize>,
}

impl Segments {
    /// Adds at least `chunks` parts. The first segments are small, as most executors use only the first
    /// chunk or two, and a large reserve ends in huge pages.
    pub fn reserve(&self, chunks: usize, chunk_bytes: usize) {
        let (mut added, mut parts) = (0, 2);
        while added < chunks {
            if chunk_bytes == MAX_BYTES && added >= CHUNKS_BEFORE_HUGE_PAGES {
                self.add_huge_page();
                added += HUGE_PAGE_BYTES / MAX_BYTES;
            } else {
                parts = parts
                    .min(MAX_SEGMENT_BYTES / chunk_bytes)
                    .min(chunks - added);
                self.add(Segment::new(layout(parts * chunk_bytes), chunk_bytes));
                (added, parts) = (added + parts, parts * 8);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.borrow().is_empty()
    }

    pub fn add_huge_page(&self) {
        let layout = Layout::from_size_align(HUGE_PAGE_BYTES, HUGE_PAGE_BYTES);
        let segment = Segment::new(layout.expect("it is a power of two"), MAX_BYTES);
        set_huge(segment.memory, HUGE_PAGE_BYTES, true);
        self.add(segment);
    }

    fn add(&self, segment: Segment) {
        let index = self.all.borrow_mut().insert(segment);
        self.first_with_room.update(|first| first.min(index));
    }

    /// Hands out a vacant part. This never allocates.
    pub fn take(&self) -> Option<Part> {
        let mut all = self.all.borrow_mut();
        let has_room = |&index: &usize| all.get(index).is_some_and(|it| it.vacant != 0);
        let index = (self.first_with_room.get()..all.capacity()).find(has_room);
        self.first_with_room.set(index.unwrap_or(all.capacity()));
        let index = index?;
        let segment = &mut all[index];
        let part = segment.vacant.trailing_zeros();
        segment.vacant &= !(1 << part);
        segment.discarded &= segment.vacant;
        Some(Part {
            memory: segment.start_of(part),
            bytes: segment.part_bytes,
            segment: SegmentId(index as u32),
        })
    }

    /// Takes a part back, and frees its segment with the last.
    ///
    /// # Safety
    /// `take` gave this part, it is given back only once, and nothing points to it.
    pub unsafe fn give_back(&self, memory: NonNull<u8>, SegmentId(id): SegmentId) {
        let (mut all, index) = (self.all.borrow_mut(), id as usize);
        let segment = &mut all[index];
        let offset = memory.addr().get() - segment.memory.addr().get();
        segment.vacant |= 1 << (offset / segment.part_bytes);
        self.first_with_room.update(|first| first.min(index));
        let _unused = segment.is_unused().then(|| all.remove(index));
        // The allocator may call back in, so the borrow ends before the segment is freed.
        drop(all);
    }

    /// Frees the segments that have no part out, and the memory of the vacant parts of huge pages.
    pub fn trim(&self) {
        let end = self.all.borrow().capacity();
        for index in self.first_with_room.get()..end {
            let mut all = self.all.borrow_mut();
            match all.get_mut(index) {
                Some(segment) if segment.is_unused() => {
                    let _unused = all.remove(index);
                    drop(all);
                }
                Some(segment) => segment.discard_vacant_parts(),
                None => {}
            }
        }
    }
}

impl Segment {
    fn new(layout: Layout, part_bytes: usize) -> Self {
        let parts = layout.size() / part_bytes;
        assert!((1..=PartSet::BITS as usize).contains(&parts));
        let all = PartSet::MAX >> (PartSet::BITS as usize - parts);
        Self {
            memory: allocate(layout),
            layout,
            part_bytes,
            all,
            vacant: all,
            discarded: 0,
        }
    }

    fn is_unused(&self) -> bool {
        self.vacant == self.all
    }

    fn start_of(&self, part: u32) -> NonNull<u8> {
        assert!(self.all >> part & 1 != 0);
        // SAFETY: rule 13: each part lies within its segment.
        unsafe { self.memory.add(part as usize * self.part_bytes) }
    }

    /// This breaks up a huge page for good, so one that is mostly in use is left whole.
    fn discard_vacant_parts(&mut self) {
        let is_mostly_used = 2 * self.vacant.count_ones() < self.all.count_ones();
        if self.layout.size() != HUGE_PAGE_BYTES || is_mostly_used || self.discarded == self.vacant
        {
            return;
        }
        // The system would otherwise fill the holes again, to make the page whole. Like the opposite
        // advice, this outlasts the segment, and affects only the speed of the memory's next user.
        set_huge(self.memory, HUGE_PAGE_BYTES, false);
        self.discarded = self.vacant;
        // Neighbours go together, even if one has gone before, as they may share a page.
        let mut left = self.vacant;
        while left != 0 {
            let first = left.trailing_zeros();
            let parts = (left >> first).trailing_ones();
            // SAFETY: rule 13: nothing points into these parts, as they are vacant.
            unsafe { discard(self.start_of(first), parts as usize * self.part_bytes) };
            left &= PartSet::MAX << (first + parts);
        }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: rules 3 and 13: no part is out, or else the storage is being dropped, which a
        // used chunk would have prevented.
        unsafe { dealloc(self.memory.as_ptr(), self.layout) };
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use super::*;

    fn fill(part: &Part, byte: u8) {
        // SAFETY: rule 13: the test holds the part.
        unsafe { part.memory.write_bytes(byte, part.bytes) };
    }

    fn bytes_of(part: &Part) -> &[u8] {
        // SAFETY: rule 13: the test holds the part, and has filled it.
        unsafe { std::slice::from_raw_parts(part.memory.as_ptr(), part.bytes) }
    }

    fn give_back(segments: &Segments, part: Part) {
        // SAFETY: rule 13: the part is used up.
        unsafe { segments.give_back(part.memory, part.segment) };
    }

    #[test]
    fn a_reserve_has_a_part_for_each_chunk() {
        for (chunks, bytes) in [(1, 8192), (107, 8192), (17, MAX_BYTES), (200, MAX_BYTES)] {
            let segments = Segments::default();
            segments.reserve(chunks, bytes);
            let parts = from_fn(|| segments.take()).count();
            assert!(
                (chunks..chunks + 32).contains(&parts),
                "{parts} of {chunks}"
            );
        }
    }

    #[test]
    fn parts_keep_their_bytes_whatever_becomes_of_their_neighbours() {
        let (segments, mut held) = (Segments::default(), Vec::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for byte in 1..=30 {
            for _ in 0..rng.usize(..48) {
                let part = segments.take().unwrap_or_else(|| {
                    segments.add_huge_page();
                    segments.take().unwrap()
                });
                fill(&part, byte);
                held.push((part, byte));
            }
            rng.shuffle(&mut held);
            for (part, _) in held.split_off(rng.usize(..=held.len())) {
                give_back(&segments, part);
            }
            segments.trim();
            for (part, byte) in &held {
                assert!(bytes_of(part) == vec![*byte; part.bytes]);
            }
        }
        held.into_iter()
            .for_each(|(part, _)| give_back(&segments, part));
        assert!(segments.is_empty());
    }

    #[test]
    #[cfg(all(target_os = "linux", not(miri)))]
    fn a_mostly_vacant_huge_page_gives_the_system_the_rest() {
        for (kept, is_discarded) in [(1, true), (16, true), (17, false)] {
            let segments = Segments::default();
            segments.add_huge_page();
            let mut parts = Vec::from_iter(from_fn(|| segments.take()));
            parts.iter().for_each(|part| fill(part, 1));
            for part in parts.split_off(kept) {
                give_back(&segments, part);
            }
            segments.trim();
            let again = Vec::from_iter(from_fn(|| segments.take()));
            assert_eq!(again.len(), 32 - kept);
            assert_eq!(bytes_of(&again[5])[0] == 0, is_discarded);
        }
    }
}
