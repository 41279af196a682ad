//! Counting the handles that other threads hold on an executor.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::mailbox::Address;

/// The executor's end.
#[derive(Default)]
pub(crate) struct Tethers(OnceCell<Arc<AtomicUsize>>);

impl Tethers {
    pub fn tie(&self, executor: Address) -> Tether {
        Tether::new(self.0.get_or_init(Arc::default), executor)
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

/// The other end. Dropping the last one makes the executor think again.
pub(crate) struct Tether {
    count: Arc<AtomicUsize>,
    pub executor: Address,
}

impl Tether {
    fn new(count: &Arc<AtomicUsize>, executor: Address) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self {
            count: Arc::clone(count),
            executor,
        }
    }
}

impl Clone for Tether {
    fn clone(&self) -> Self {
        Self::new(&self.count, self.executor)
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        if self.count.fetch_sub(1, Ordering::Release) == 1 {
            self.executor.rouse();
        }
    }
}
