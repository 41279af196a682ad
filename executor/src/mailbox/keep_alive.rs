//! Counting the handles that other threads hold on an executor.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Address;

/// Counts the [`KeepAlive`]s that an executor has given out.
#[derive(Default)]
pub(crate) struct KeepAliveCount(OnceCell<Arc<AtomicUsize>>);

impl KeepAliveCount {
    pub fn acquire(&self, executor: Address) -> KeepAlive {
        KeepAlive::new(self.0.get_or_init(Arc::default), executor)
    }

    /// Once this is false, all that the holders posted before they let go is in the mailbox.
    pub fn is_held(&self) -> bool {
        self.count() != 0
    }

    pub fn count(&self) -> usize {
        self.0
            .get()
            .map_or(0, |count| count.load(Ordering::Acquire))
    }
}

/// One counted handle. Dropping the last unparks the executor, which may now be in a deadlock.
pub(crate) struct KeepAlive {
    count: Arc<AtomicUsize>,
    executor: Address,
}

impl KeepAlive {
    fn new(count: &Arc<AtomicUsize>, executor: Address) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self {
            count: Arc::clone(count),
            executor,
        }
    }

    pub fn executor(&self) -> Address {
        self.executor
    }
}

impl Clone for KeepAlive {
    fn clone(&self) -> Self {
        Self::new(&self.count, self.executor)
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        if self.count.fetch_sub(1, Ordering::Release) == 1 {
            self.executor.unpark();
        }
    }
}
