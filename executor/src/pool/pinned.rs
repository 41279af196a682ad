//! Tasks that stay on one worker, and so need not be `Send`.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::Spawner;
use super::shared::Home;
use crate::join_error::{Origin, drop_quietly};
use crate::scheduler::turn::{self, Events};
use crate::task::RemoteHandle;

/// As [`Spawner::spawn_pinned`], on the pool that this thread works for.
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
    /// Starts a task whose future need not be `Send`: `make` builds it on one worker, where it
    /// stays. The workers get such tasks in turn.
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
        let turn = self.0.pool().pinned.fetch_add(1, Relaxed);
        self.spawn_pinned_on(turn % self.workers(), make)
    }

    /// As [`spawn_pinned`](Self::spawn_pinned), on the worker with this index.
    ///
    /// # Panics
    /// Unless `worker` is below [`workers`](Self::workers).
    #[track_caller]
    pub fn spawn_pinned_on<M, F>(&self, worker: usize, make: M) -> RemoteHandle<F::Output>
    where
        M: FnOnce() -> F + Send + 'static,
        F: Future<Output: Send + 'static> + 'static,
    {
        let pool = self.0.pool();
        let station = pool.stations.get(worker);
        let Some((address, spawner)) = station.and_then(|station| station.executor.get()) else {
            panic!(
                "this pool has no worker {worker}: give an index below {}",
                self.workers()
            )
        };
        let tally = Tally {
            home: self.0.clone(),
            has_returned: false,
        };
        let make = || async move {
            let mut tally = tally;
            let output = crate::join_error::output_of(make).await;
            tally.has_returned = true;
            output
        };
        let location = Location::caller();
        spawner.spawn_with(make).unwrap_or_else(|refused| {
            drop_quietly(refused);
            let (promise, handle) =
                RemoteHandle::new(*address, pool.on_panic, Origin::nameless(location), false);
            promise.fail(None);
            handle
        })
    }
}

/// Counts a pinned task in the report when its future is dropped.
struct Tally {
    home: Home,
    has_returned: bool,
}

impl Drop for Tally {
    fn drop(&mut self) {
        let is_finished =
            self.has_returned || thread::panicking() || turn::events().contains(Events::EXITED);
        let pool = self.home.pool();
        pool.count(is_finished.into(), (!is_finished).into());
    }
}
