//! A pool, as any thread may spawn on it.

use std::fmt;

use futures_task::{FutureObj, Spawn};

use super::shared::Home;
use super::spawn::no_pool;
use super::{JoinHandle, TaskBuilder, worker};

/// Spawns on a pool from any thread. It does not keep the pool running.
///
/// Once the pool has begun to shut down, a new task is cancelled without being polled, and its
/// handle says so.
#[derive(Clone)]
pub struct Spawner(pub(super) Home);

impl Spawner {
    /// The spawner of the pool that this thread works for.
    ///
    /// # Panics
    /// Outside a pool.
    #[track_caller]
    pub fn current() -> Self {
        match worker::with(|worker| Some(worker?.home.clone())) {
            Some(home) => Self(home),
            None => no_pool(),
        }
    }

    /// How many workers the pool has.
    pub fn workers(&self) -> usize {
        self.0.pool().stations.len()
    }

    /// As [`spawn`](super::spawn()), on this pool.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        TaskBuilder::new().spawn_on(future, self)
    }

    #[inline]
    pub(super) fn is_on_worker(&self) -> bool {
        worker::with(|worker| worker.is_some_and(|worker| worker.is_in(self.0.pool())))
    }
}

impl Spawn for Spawner {
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), futures_task::SpawnError> {
        self.status().map(|()| drop(self.spawn(future)))
    }

    fn status(&self) -> Result<(), futures_task::SpawnError> {
        (!self.0.pool().is_closed())
            .then_some(())
            .ok_or_else(futures_task::SpawnError::shutdown)
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("workers", &self.workers())
            .finish_non_exhaustive()
    }
}
