//! Where chunks get their memory.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

use super::payload::STEP;

/// A task that outlives its executor keeps its whole segment, so none is larger than this.
const MAX_SEGMENT_BYTES: usize = 512 * 1024;

/// Memory allocated ahead of need, from which chunks are cut in turn (rule 13).
pub(super) struct Reserve {
    /// Each is four times the last, as most executors use only the first chunk or two.
    segments: Box<[Segment]>,
    chunk_bytes: usize,
    /// Every segment before this one is used up.
    next: Cell<usize>,
}

/// Names one segment of a reserve.
#[derive(Clone, Copy)]
pub(super) struct SegmentId(u32);

struct Segment {
    /// `None` once it has been freed.
    memory: Cell<Option<NonNull<u8>>>,
    bytes: usize,
    taken_bytes: Cell<usize>,
    /// How many of its parts have been handed out and not given back.
    parts_out: Cell<usize>,
}

impl Reserve {
    pub fn new(mut chunks: usize, chunk_bytes: usize) -> Self {
        let (mut segments, mut size) = (Vec::new(), 2);
        while chunks != 0 {
            size = size.min(MAX_SEGMENT_BYTES / chunk_bytes).min(chunks);
            segments.push(Segment {
                memory: Cell::new(Some(allocate(size * chunk_bytes))),
                bytes: size * chunk_bytes,
                taken_bytes: Cell::new(0),
                parts_out: Cell::new(0),
            });
            (chunks, size) = (chunks - size, size * 4);
        }
        Self {
            segments: segments.into(),
            chunk_bytes,
            next: Cell::new(0),
        }
    }

    /// The start, size and segment of a part that has not been handed out.
    pub fn take(&self) -> Option<(NonNull<u8>, usize, SegmentId)> {
        let id = self.next.get();
        let segment = self.segments.get(id)?;
        let (memory, offset) = (segment.memory.get()?, segment.taken_bytes.get());
        segment.taken_bytes.set(offset + self.chunk_bytes);
        segment.parts_out.update(|parts| parts + 1);
        if segment.taken_bytes.get() == segment.bytes {
            self.next.set(id + 1);
        }
        // SAFETY: rule 13: this part lies within the segment.
        let start = unsafe { memory.add(offset) };
        Some((start, self.chunk_bytes, SegmentId(id as u32)))
    }

    /// Takes back a part for good, and frees its segment with the last.
    ///
    /// # Safety
    /// The part came from this segment, is given back only once, and nothing points to it.
    pub unsafe fn give_back(&self, SegmentId(id): SegmentId) {
        let segment = &self.segments[id as usize];
        segment.parts_out.update(|parts| parts - 1);
        segment.free_if_unused();
    }

    /// Frees the segments that have no part out.
    pub fn free_unused(&self) {
        self.segments.iter().for_each(Segment::free_if_unused);
    }
}

impl Segment {
    fn free_if_unused(&self) {
        if self.parts_out.get() == 0 {
            // SAFETY: rule 13: only a part that is out can be pointed to.
            unsafe { self.free() };
        }
    }

    /// # Safety
    /// Nothing points into the segment.
    unsafe fn free(&self) {
        if let Some(memory) = self.memory.take() {
            // SAFETY: rule 13: this is how it was allocated.
            unsafe { dealloc(memory.as_ptr(), layout(self.bytes)) };
        }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: rule 3: a used chunk would have kept the owner, and so the storage, alive.
        unsafe { self.free() };
    }
}

pub(super) fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, STEP).expect("the capacity exceeds the address space: lower it")
}

pub(super) fn allocate(bytes: usize) -> NonNull<u8> {
    assert!(bytes > 0);
    let layout = layout(bytes);
    // SAFETY: rule 4 starts here; the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

/// Maps the pages of a new chunk in one call, which costs less than a fault on each.
pub(super) fn prefault(memory: NonNull<u8>, bytes: usize) {
    const PAGE: usize = 4096;
    if bytes < 8 * PAGE {
        return;
    }
    let start = memory.as_ptr().map_addr(|address| address / PAGE * PAGE);
    let len = memory.addr().get() + bytes - start.addr();
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: rule 14: each page holds a byte of the chunk, so it is mapped and writable. The
    // advice changes no byte, which matters as the first and last may hold other allocations.
    unsafe {
        libc::madvise(start.cast(), len, libc::MADV_POPULATE_WRITE);
    }
    let _ = len;
}
