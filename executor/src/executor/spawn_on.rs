//! The task layer's ways to spawn on an executor that need not be the current one.

use super::Executor;
use crate::task::{self, AbortHandle, JoinHandle, JoinSet};

impl task::Builder {
    /// Starts a task with these settings on `executor`, which need not be the current one.
    ///
    /// # Panics
    /// If the executor is at its [`max_tasks`](crate::Builder::max_tasks), or if the lane is
    /// another executor's.
    #[track_caller]
    pub fn spawn_on<F: Future<Output: 'static> + 'static>(
        self,
        future: F,
        executor: &Executor,
    ) -> JoinHandle<F::Output> {
        self.start(&executor.core, future, executor.core.admit_or_panic())
    }
}

impl<T> JoinSet<T> {
    /// Starts a task on `executor`, which need not be the current one, and adds it to this set.
    ///
    /// # Panics
    /// If the executor is at its [`max_tasks`](crate::Builder::max_tasks).
    #[track_caller]
    pub fn spawn_on(
        &mut self,
        future: impl Future<Output = T> + 'static,
        executor: &Executor,
    ) -> AbortHandle
    where
        T: 'static,
    {
        self.insert(executor.spawn(future))
    }
}
