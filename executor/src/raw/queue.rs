//! The ready queue: a `Vec` with a moving start, changed through a shared reference.
//!
//! A push or a pop is six instructions, against twenty for a `RefCell<VecDeque>`, and there are
//! two of them in every yield.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::TaskRef;
use crate::base::trimmed_size;

/// A short queue keeps to this many entries of its buffer, so that it stays in the cache.
const WINDOW: usize = 512;

/// So many polls take about as long as a read from main memory.
const PREFETCH_DISTANCE: usize = 12;

/// See rule 10.
#[derive(Clone, Copy)]
struct Buffer {
    start: *mut TaskRef,
    capacity: usize,
}

pub(crate) struct TaskQueue {
    head: Cell<*mut TaskRef>,
    tail: Cell<*mut TaskRef>,
    end: Cell<*mut TaskRef>,
    buffer: Cell<Buffer>,
}

impl Default for TaskQueue {
    fn default() -> Self {
        let start = NonNull::dangling().as_ptr();
        Self {
            head: Cell::new(start),
            tail: Cell::new(start),
            end: Cell::new(start),
            buffer: Cell::new(Buffer { start, capacity: 0 }),
        }
    }
}

impl TaskQueue {
    #[inline]
    pub fn len(&self) -> usize {
        (self.tail.get().addr() - self.head.get().addr()) / size_of::<TaskRef>()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head.get() == self.tail.get()
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.buffer.get().capacity
    }

    #[inline]
    pub fn push_back(&self, task: TaskRef) {
        let tail = self.tail.get();
        if tail == self.end.get() {
            return self.push_at_end(task);
        }
        // SAFETY: rule 10: `tail` is before `end`, so it is an unused entry of the buffer.
        unsafe { tail.write(task) };
        self.tail.set(tail.wrapping_add(1));
    }

    #[cold]
    fn push_at_end(&self, task: TaskRef) {
        self.edit(|tasks| {
            // Leave room for half as many pushes as this call has moved entries.
            tasks.reserve(tasks.len() / 2 + 1);
            tasks.push(task);
        });
    }

    #[inline]
    pub fn pop_front(&self) -> Option<TaskRef> {
        let head = self.head.get();
        (head != self.tail.get()).then(|| {
            self.head.set(head.wrapping_add(1));
            // SAFETY: rule 10: this entry was in the queue, and no longer is.
            unsafe { head.read() }
        })
    }

    /// As `pop_front`, for a queue whose tasks do not fit in the cache: it also starts to fetch one
    /// that will come soon.
    #[inline]
    pub fn pop_front_and_prefetch(&self) -> Option<TaskRef> {
        if self.len() > PREFETCH_DISTANCE {
            // SAFETY: rule 10: this entry is in the queue.
            unsafe { (*self.head.get().add(PREFETCH_DISTANCE)).prefetch() };
        }
        self.pop_front()
    }

    #[inline]
    pub fn pop_back(&self) -> Option<TaskRef> {
        (!self.is_empty()).then(|| {
            let last = self.tail.get().wrapping_sub(1);
            self.tail.set(last);
            // SAFETY: rule 10: this entry was in the queue, and no longer is.
            unsafe { last.read() }
        })
    }

    /// Gives back memory, as other buffers do.
    #[inline]
    pub fn trim(&self, keep: usize) {
        if let Some(size) = trimmed_size(self.capacity(), self.len(), keep) {
            self.shrink_to(size);
        }
    }

    #[cold]
    fn shrink_to(&self, size: usize) {
        self.edit(|tasks| tasks.shrink_to(size));
    }

    pub fn swap(&self, other: &Self) {
        self.head.swap(&other.head);
        self.tail.swap(&other.tail);
        self.end.swap(&other.end);
        self.buffer.swap(&other.buffer);
    }

    /// Removes the tasks and their buffer.
    pub fn take(&self) -> Vec<TaskRef> {
        let taken = ManuallyDrop::new(Self::default());
        self.swap(&taken);
        let (Buffer { start, capacity }, head, len) =
            (taken.buffer.get(), taken.head.get(), taken.len());
        // SAFETY: rule 10: the buffer came from a `Vec`, and the tasks move to its start.
        unsafe {
            if head != start {
                ptr::copy(head, start, len);
            }
            Vec::from_raw_parts(start, len, capacity)
        }
    }

    /// Lends the tasks as a `Vec`. Whatever is pushed on the queue meanwhile goes behind them.
    pub fn edit<R>(&self, change: impl FnOnce(&mut Vec<TaskRef>) -> R) -> R {
        let mut tasks = self.take();
        let result = change(&mut tasks);
        while self.capacity() != 0 {
            tasks.append(&mut self.take());
        }
        let mut tasks = ManuallyDrop::new(tasks);
        let (start, len, capacity) = (tasks.as_mut_ptr(), tasks.len(), tasks.capacity());
        self.buffer.set(Buffer { start, capacity });
        self.head.set(start);
        self.tail.set(start.wrapping_add(len));
        self.end
            .set(start.wrapping_add(capacity.min(WINDOW + 4 * len)));
        result
    }
}

impl Drop for TaskQueue {
    fn drop(&mut self) {
        self.take();
    }
}
