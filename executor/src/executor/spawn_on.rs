//! The task layer's ways to spawn on an executor that need not be the current one.

use super::Executor;
use crate::task::{self, AbortHandle, JoinHandle, JoinSet};

impl task::Builder {
    /// As [`Executor::spawn`], with these settings.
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
    /// As [`Executor::spawn`], into this set.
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
