//! An allocator that counts for each thread, so that tests can run side by side.
//!
//! A test program gets it as its global allocator by using this crate.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

static PROCESS_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    CALLS.set(CALLS.get() + 1);
    BYTES.set(BYTES.get() + bytes);
    PROCESS_BYTES.fetch_add(bytes, Relaxed);
}

/// Bytes allocated, less bytes freed, by all threads together.
pub fn process_bytes() -> isize {
    PROCESS_BYTES.load(Relaxed)
}

// SAFETY: every request goes to `System` unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the same contract, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Measures this thread's use of the allocator from the moment it starts.
pub struct Meter {
    calls: usize,
    bytes: isize,
}

impl Meter {
    /// Starts to measure.
    pub fn start() -> Self {
        Self {
            calls: CALLS.get(),
            bytes: BYTES.get(),
        }
    }

    /// Allocations and frees.
    pub fn calls(&self) -> usize {
        CALLS.get() - self.calls
    }

    /// Bytes allocated, less bytes freed.
    pub fn bytes(&self) -> isize {
        BYTES.get() - self.bytes
    }
}
