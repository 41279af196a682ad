//! Starting a task that any worker may run.

use std::panic::Location;
use std::sync::Arc;

use futures_task::{FutureObj, Spawn};

use super::harness::Harness;
use super::join_handle::JoinHandle;
use super::queues::default_priority;
use super::spawner::{Spawner, no_pool};
use super::task::{self, Metadata, Runnable};
use super::worker::{self, Worker};
use crate::base::{Identity, JoinError, drop_quietly};
use crate::raw::{fits_in_block, send_task};

/// Starts a task on the pool that this thread works for, and returns the handle to its result.
///
/// Any worker may run it, at once. It runs whether or not the handle is kept, and inherits the
/// priority of the pool task that spawns it.
///
/// # Panics
/// Outside a pool.
///
/// # Example
/// ```
/// use fred_executor::pool::{self, Pool};
///
/// let pool = Pool::builder().build()?;
/// let (answer, _) = pool.run(async { pool::spawn(async { 6 * 7 }).await.unwrap() });
/// assert_eq!(answer, 42);
/// # std::io::Result::Ok(())
/// ```
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    TaskBuilder::new().spawn(future)
}

impl Spawner {
    /// Starts a task on this pool, and returns the handle to its result.
    ///
    /// Any worker may run it, at once. It runs whether or not the handle is kept.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        TaskBuilder::new().spawn_on(future, self)
    }
}

impl Spawn for Spawner {
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), futures_task::SpawnError> {
        self.status().map(|()| drop(self.spawn(future)))
    }

    fn status(&self) -> Result<(), futures_task::SpawnError> {
        (!self.shared.is_closed())
            .then_some(())
            .ok_or_else(futures_task::SpawnError::shutdown)
    }
}

/// Starts a pool task with a name or a priority.
///
/// ```
/// use fred_executor::current;
/// use fred_executor::pool::{Pool, TaskBuilder};
///
/// let pool = Pool::builder().build()?;
/// let task = TaskBuilder::new().name("audio").priority(200);
/// let task = task.spawn_on(async { current() }, &pool).join().unwrap();
/// assert_eq!((task.name(), task.priority()), (Some("audio"), 200));
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `spawn` to start the task"]
pub struct TaskBuilder {
    name: Option<Arc<str>>,
    priority: Option<u8>,
}

impl TaskBuilder {
    /// Makes the settings of a task that has no name, and inherits its priority.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name by which errors and traces call the task.
    pub fn name(mut self, name: impl Into<Box<str>>) -> Self {
        self.name = Some(Arc::from(name.into()));
        self
    }

    /// Sets the task's priority. The highest runs first.
    ///
    /// The task's children inherit it. A task with nothing to inherit has 128.
    pub fn priority(mut self, priority: u8) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Starts a task with these settings, on the pool that this thread works for.
    ///
    /// # Panics
    /// Outside a pool.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let location = Location::caller();
        let Some(metadata) = worker::with(|worker| Some(self.metadata(worker?, location))) else {
            no_pool()
        };
        let (task, handle) = create(future, metadata);
        enqueue_here(task);
        handle
    }

    /// Starts a task with these settings on `pool`, from any thread.
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, pool: &Spawner) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let (pool, location) = (&pool.shared, Location::caller());
        if worker::is_in(pool) {
            return self.spawn(future);
        }
        let identity = Identity::new(self.name, location);
        let priority = self.priority.unwrap_or(default_priority());
        let (metadata, open) = (
            Metadata::new(pool.clone(), identity, priority),
            pool.hold_open(),
        );
        let Some(queues) = &*open else {
            drop(open);
            drop_quietly(future);
            return cancelled(metadata);
        };
        let (task, handle) = create(future, metadata);
        queues.inject(task);
        handle
    }

    #[inline(always)]
    fn metadata(self, worker: &Worker, location: &'static Location<'static>) -> Metadata {
        let priority = self.priority.unwrap_or_else(|| worker.current.priority());
        let identity = Identity::new(self.name, location);
        Metadata::new(worker.pool.clone(), identity, priority)
    }
}

#[inline]
fn create<F>(future: F, metadata: Metadata) -> (Runnable, JoinHandle<F::Output>)
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    // A large future is boxed first, as each wrapper would copy it on the stack once more.
    let (task, output) = if const { fits_in_block::<F>() } {
        send_task::new(metadata, Harness::new(future))
    } else {
        send_task::new(metadata, Harness::new(Box::pin(future)))
    };
    (task, JoinHandle(output))
}

/// The handle of a task that came after the pool had closed.
#[cold]
fn cancelled<T: Send + 'static>(metadata: Metadata) -> JoinHandle<T> {
    metadata.pool.count(true);
    let error = JoinError::new(metadata.identity(), None);
    let (task, output) = task::ready(metadata, Err(error));
    _ = task.poll();
    JoinHandle(output)
}

#[inline(never)]
fn enqueue_here(task: Runnable) {
    worker::with(|worker| worker.expect("this thread is a worker").enqueue(task));
}
