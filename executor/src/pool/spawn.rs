//! The ways to start a task on a pool.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, thread};

use futures_task::{FutureObj, Spawn};

use super::JoinHandle;
use super::job::{self, Job, Label, Meta, Name};
use super::shared::Home;
use super::worker::{self, Worker};
use crate::join_error::{JoinError, drop_quietly};
use crate::key::Id;
use crate::raw::{Standing, fits_in_block};
use crate::scheduler::turn::{self, Events};
use crate::task::RemoteHandle;

/// Starts a task on the pool that this thread works for, and returns the handle to its result.
///
/// Any worker may run it, at once. It runs whether or not the handle is kept, and inherits the
/// priority of the pool task that spawns it.
///
/// # Panics
/// Outside a pool.
///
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
    F: Future<Output: Send> + Send + 'static,
{
    TaskBuilder::new().spawn(future)
}

/// As [`Spawner::spawn_pinned`], on the pool that this thread works for.
///
/// # Panics
/// Outside a pool.
#[track_caller]
pub fn spawn_pinned<M, F>(make: M) -> RemoteHandle<F::Output>
where
    M: FnOnce() -> F + Send + 'static,
    F: Future<Output: Send> + 'static,
{
    Spawner::current().spawn_pinned(make)
}

#[cold]
#[track_caller]
fn no_pool() -> ! {
    panic!(
        "this needs a pool, and this thread is not a worker of one: call it inside a pool task, or \
         spawn through the `Pool` or its `Spawner`"
    )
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
    name: Option<Name>,
    priority: Option<u8>,
}

impl TaskBuilder {
    /// A task with no name, which inherits its priority.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// What errors and traces call the task.
    pub fn name(mut self, name: impl Into<Box<str>>) -> Self {
        self.name = Some(Name(Arc::new(name.into())));
        self
    }

    /// How urgent the task and its children are. Higher runs first. A task that inherits from none
    /// has 128.
    pub fn priority(mut self, priority: u8) -> Self {
        self.priority = Some(priority);
        self
    }

    /// As [`spawn`], with these settings.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let location = Location::caller();
        let Some(meta) = worker::with(|worker| Some(self.meta_on(worker?, location))) else {
            no_pool()
        };
        let (job, handle) = create(future, meta);
        enqueue_here(job);
        handle
    }

    /// As [`Spawner::spawn`], with these settings.
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, pool: &Spawner) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        if pool.is_on_worker() {
            return self.spawn(future);
        }
        let (home, location) = (&pool.0, Location::caller());
        let Some(_open) = home.pool().hold_open() else {
            drop_quietly(future);
            home.pool().count(0, 1);
            return JoinHandle::refused(JoinError::new(self.label(location).origin(), None));
        };
        let priority = self.priority.unwrap_or(Standing::default().priority);
        let (job, handle) = create(
            future,
            Meta::new(home.clone(), self.label(location), priority),
        );
        home.pool().inject(job);
        handle
    }

    #[inline]
    fn meta_on(self, worker: &Worker, location: &'static Location<'static>) -> Meta {
        let priority = self.priority.unwrap_or_else(|| worker.current.priority());
        Meta::new(worker.home.clone(), self.label(location), priority)
    }

    #[inline]
    fn label(self, location: &'static Location<'static>) -> Label {
        Label {
            id: Id::next(),
            name: self.name,
            location,
        }
    }
}

#[inline]
fn create<F>(future: F, meta: Meta) -> (Job, JoinHandle<F::Output>)
where
    F: Future<Output: Send> + Send + 'static,
{
    // Each wrapper would copy a large future on the stack once more.
    let (job, claim) = if const { fits_in_block::<F>() } {
        job::create(future, meta)
    } else {
        job::create(Box::pin(future), meta)
    };
    let handle = JoinHandle::new(&job, claim);
    (job, handle)
}

#[inline(never)]
fn enqueue_here(job: Job) {
    worker::with(|worker| worker.expect("this thread is a worker").enqueue(job));
}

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

    /// As [`spawn`], on this pool.
    #[inline]
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        TaskBuilder::new().spawn_on(future, self)
    }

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
        F: Future<Output: Send> + 'static,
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
        F: Future<Output: Send> + 'static,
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
            let output = make().await;
            tally.has_returned = true;
            output
        };
        let location = Location::caller();
        spawner.spawn_with(make).unwrap_or_else(|refused| {
            drop_quietly(refused);
            let (promise, handle) = RemoteHandle::new(*address, pool.on_panic);
            promise.fail(TaskBuilder::new().label(location).origin(), None);
            handle
        })
    }

    #[inline]
    pub(super) fn is_on_worker(&self) -> bool {
        worker::with(|worker| worker.is_some_and(|worker| worker.is_in(self.0.pool())))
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
