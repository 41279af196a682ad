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

struct Segment {
    /// `None` once it has been freed.
    memory: Cell<Option<NonNull<u8>>>,
    bytes: usize,
    taken_bytes: Cell<usize>,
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
            });
            (chunks, size) = (chunks - size, size * 4);
        }
        Self {
            segments: segments.into(),
            chunk_bytes,
            next: Cell::new(0),
        }
    }

    /// The start and size of a part that has not been handed out.
    pub fn take(&self) -> Option<(NonNull<u8>, usize)> {
        let segment = self.segments.get(self.next.get())?;
        let (memory, offset) = (segment.memory.get()?, segment.taken_bytes.get());
        segment.taken_bytes.set(offset + self.chunk_bytes);
        if segment.taken_bytes.get() == segment.bytes {
            self.next.update(|next| next + 1);
        }
        // SAFETY: rule 13: this part lies within the segment.
        Some((unsafe { memory.add(offset) }, self.chunk_bytes))
    }

    /// Frees each segment that holds none of the chunks at the sorted addresses `in_use`.
    ///
    /// # Safety
    /// `take` has been ended by `close`, and nothing points to any other chunk of the reserve.
    pub unsafe fn free_all_but(&self, in_use: &[usize]) {
        for segment in &self.segments {
            let is_unused = segment.memory.get().is_some_and(|memory| {
                let start = memory.addr().get();
                let first = in_use.get(in_use.partition_point(|&chunk| chunk < start));
                first.is_none_or(|&chunk| chunk - start >= segment.bytes)
            });
            if is_unused {
                // SAFETY: rule 13, as the caller vouches.
                unsafe { segment.free() };
            }
        }
    }

    /// Hands out no more parts.
    pub fn close(&self) {
        self.next.set(self.segments.len());
    }
}

impl Segment {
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
