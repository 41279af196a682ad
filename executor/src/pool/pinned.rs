//! Tasks that stay on one worker, and so need not be `Send`.

use std::thread;

use super::spawner::Spawner;
use super::task::PoolRef;
use crate::base::{drop_quietly, output_of};
use crate::task::RemoteHandle;
use crate::wait::{Events, current_poll};

/// Starts a task that stays on one worker of the current pool, and so need not be `Send`.
///
/// `make` builds the future on that worker. See [`Spawner::spawn_pinned`].
///
/// # Panics
/// Outside a pool.
#[track_caller]
pub fn spawn_pinned<M, F>(make: M) -> RemoteHandle<F::Output>
where
    M: FnOnce() -> F + Send + 'static,
    F: Future<Output: Send + 'static> + 'static,
{
    Spawner::current().spawn_pinned(make)
}

impl Spawner {
    /// Starts a task that stays on one worker, and so need not be `Send`.
    ///
    /// `make` builds the future on that worker. The workers get such tasks in rotation.
    ///
    /// ```
    /// use std::rc::Rc;
    ///
    /// let pool = fred_executor::pool::Pool::builder().build()?;
    /// let task = pool.spawn_pinned(|| async {
    ///     let name = Rc::new("fred");
    ///     fred_executor::yield_now().await;
    ///     name.len()
    /// });
    /// assert_eq!(task.join().unwrap(), 4);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn spawn_pinned<M, F>(&self, make: M) -> RemoteHandle<F::Output>
    where
        M: FnOnce() -> F + Send + 'static,
        F: Future<Output: Send + 'static> + 'static,
    {
        self.spawn_pinned_on(self.shared.next_worker_to_pin(), make)
    }

    /// Starts a task that stays on the worker with this index, where `make` builds its future.
    ///
    /// # Panics
    /// Unless `worker` is below [`workers`](Self::workers).
    #[track_caller]
    pub fn spawn_pinned_on<M, F>(&self, worker: usize, make: M) -> RemoteHandle<F::Output>
    where
        M: FnOnce() -> F + Send + 'static,
        F: Future<Output: Send + 'static> + 'static,
    {
        let pool = &self.shared;
        let executor = pool.workers.get(worker).and_then(|it| it.executor.get());
        let Some((_, spawner)) = executor else {
            panic!(
                "this pool has no worker {worker}: give an index below {}",
                self.workers()
            )
        };
        let counter = CountOnDrop {
            pool: pool.clone(),
            has_returned: false,
        };
        let make = || async move {
            let mut counter = counter;
            let output = output_of(make).await;
            counter.has_returned = true;
            output
        };
        let refused = match spawner.spawn_with(make) {
            Ok(handle) => return handle,
            Err(refused) => refused,
        };
        drop_quietly(refused);
        let (promise, handle) = spawner.new_handle();
        promise.fail(None);
        handle
    }
}

/// Counts a pinned task in the report when its future is dropped.
struct CountOnDrop {
    pool: PoolRef,
    has_returned: bool,
}

impl Drop for CountOnDrop {
    fn drop(&mut self) {
        let is_finished =
            self.has_returned || thread::panicking() || current_poll::has(Events::EXITED);
        self.pool.count(!is_finished);
    }
}
