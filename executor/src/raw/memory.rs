//! Where chunks get their memory.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

use super::payload::STEP;

/// One allocation made ahead of need, from which chunks are cut in turn (rule 13).
pub(super) struct Reserve {
    memory: NonNull<u8>,
    chunk_bytes: usize,
    chunks: usize,
    taken: Cell<usize>,
}

impl Reserve {
    pub fn new(chunks: usize, chunk_bytes: usize) -> Self {
        Self {
            memory: allocate(chunks.saturating_mul(chunk_bytes)),
            chunk_bytes,
            chunks,
            taken: Cell::new(0),
        }
    }

    /// The start and size of a part that has not been handed out.
    pub fn take(&self) -> Option<(NonNull<u8>, usize)> {
        let part = self.taken.get();
        (part < self.chunks).then(|| {
            self.taken.set(part + 1);
            // SAFETY: rule 13: this part lies within the allocation.
            let start = unsafe { self.memory.add(part * self.chunk_bytes) };
            (start, self.chunk_bytes)
        })
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        // SAFETY: rule 3: a used chunk would have kept the owner, and so the storage, alive.
        unsafe { dealloc(self.memory.as_ptr(), layout(self.chunks * self.chunk_bytes)) };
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
