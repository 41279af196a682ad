//! Spawning on an executor from any thread.

use std::convert::identity;
use std::fmt;
use std::sync::Arc;

use futures_task::{FutureObj, Spawn};

use super::Executor;
use super::arrival::Arrival;
use crate::base::{Refusal, SpawnError, output_of};
use crate::mailbox::{KeepAlive, Origin};
use crate::scheduler::{Core, context};
use crate::task::RemoteHandle;
use crate::task::remote_handle::Promise;

impl Executor {
    /// A handle that spawns on this executor from any thread.
    pub fn spawner(&self) -> Spawner {
        Spawner::new(&self.core)
    }
}

/// A handle that spawns on an executor from any thread.
///
/// Its tasks are ordered by the executor's own policy, and are in no [`Lane`](crate::Lane).
///
/// The executor applies `max_tasks` when the task arrives; if it is full, the task fails with a
/// panic that says so.
///
/// ```
/// let executor = fred_executor::Executor::new();
/// let spawner = executor.spawner();
/// let handle = std::thread::spawn(move || spawner.spawn(async { 6 * 7 }).unwrap());
/// assert_eq!(executor.block_on(handle.join().unwrap()).unwrap(), 42);
/// ```
#[derive(Clone)]
pub struct Spawner {
    keep_alive: KeepAlive,
    origin: Arc<Origin>,
}

impl Spawner {
    fn new(core: &Core) -> Self {
        Self {
            keep_alive: core.hooks().keep_alive(),
            origin: core.spawner_origin(),
        }
    }

    /// A spawner for the current executor, to hand to other threads or to another runtime's tasks.
    ///
    /// # Panics
    /// Outside an executor.
    ///
    /// # Example
    /// ```
    /// use fred_executor::{Spawner, run};
    ///
    /// run(async {
    ///     let spawner = Spawner::current();
    ///     let thread = std::thread::spawn(move || spawner.spawn(async { 6 * 7 }).unwrap());
    ///     assert_eq!(thread.join().unwrap().await.unwrap(), 42);
    /// });
    /// ```
    #[track_caller]
    pub fn current() -> Self {
        Self::new(&context::expect("Spawner::current"))
    }

    /// A spawner for the current executor, or `None` outside an executor.
    pub fn try_current() -> Option<Self> {
        context::current().as_deref().map(Self::new)
    }

    /// Starts a task, or gives the future back if the executor is gone.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> Result<RemoteHandle<F::Output>, SpawnError<F>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        // A large future is boxed first, as each copy on its way would take up stack.
        if const { size_of::<F>() > 512 } {
            self.send(Box::new(future), Box::into_pin).map_err(gone)
        } else {
            self.send(future, identity).map_err(Box::new).map_err(gone)
        }
    }

    /// Starts a task whose future need not be `Send`: `make` builds it on the executor's thread.
    #[track_caller]
    pub fn spawn_with<M, F>(&self, make: M) -> Result<RemoteHandle<F::Output>, SpawnError<M>>
    where
        M: FnOnce() -> F + Send + 'static,
        F: Future<Output: Send + 'static> + 'static,
    {
        self.send(Box::new(make), output_of).map_err(gone)
    }

    #[track_caller]
    fn send<S, F>(
        &self,
        value: S,
        into_future: impl FnOnce(S) -> F + Send + 'static,
    ) -> Result<RemoteHandle<F::Output>, S>
    where
        S: Send + 'static,
        F: Future<Output: Send + 'static> + 'static,
    {
        let (executor, (promise, handle)) = (self.keep_alive.executor(), self.new_handle());
        let arrival = Arrival {
            value,
            into_future,
            promise,
        };
        // A flood of new tasks must not keep the executor from polling those that it has.
        let sent = executor.post_batched(arrival);
        sent.map(|()| handle).map_err(|arrival| arrival.value)
    }

    /// The two ends of the result of a task that the caller spawns.
    #[track_caller]
    pub(crate) fn new_handle<T>(&self) -> (Promise<T>, RemoteHandle<T>) {
        RemoteHandle::new(&self.origin)
    }
}

fn gone<F>(future: Box<F>) -> SpawnError<F> {
    let refusal = Refusal::Gone;
    SpawnError { future, refusal }
}

impl Spawn for Spawner {
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), futures_task::SpawnError> {
        self.spawn(future)
            .map(drop)
            .map_err(|_| futures_task::SpawnError::shutdown())
    }

    fn status(&self) -> Result<(), futures_task::SpawnError> {
        self.keep_alive
            .executor()
            .is_open()
            .then_some(())
            .ok_or_else(futures_task::SpawnError::shutdown)
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner").finish_non_exhaustive()
    }
}
