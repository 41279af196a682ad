//! A pool, as any thread may spawn on it.

use std::fmt;

use super::task::PoolRef;
use super::worker;

/// A handle that spawns on a pool from any thread. It does not keep the pool running.
///
/// Once the pool has begun to shut down, a new task is cancelled without being polled, and its
/// handle says so.
#[derive(Clone)]
pub struct Spawner {
    pub(super) shared: PoolRef,
}

#[cold]
#[track_caller]
pub(super) fn no_pool() -> ! {
    panic!(
        "this needs a pool, and this thread is not a worker of one: call it inside a pool task, or \
         spawn through the `Pool` or its `Spawner`"
    )
}

impl Spawner {
    /// The spawner of the pool that this thread works for.
    ///
    /// # Panics
    /// Outside a pool.
    #[track_caller]
    pub fn current() -> Self {
        match worker::with(|worker| Some(worker?.pool.clone())) {
            Some(shared) => Self { shared },
            None => no_pool(),
        }
    }

    /// How many workers the pool has.
    pub fn workers(&self) -> usize {
        self.shared.workers.len()
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("workers", &self.workers())
            .finish_non_exhaustive()
    }
}
