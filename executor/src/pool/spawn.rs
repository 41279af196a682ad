//! Starting a task that any worker may run.

use std::panic::Location;
use std::sync::Arc;

use super::job::{self, Job, Label, Meta, Name};
use super::worker::{self, Worker};
use super::{JoinHandle, Spawner};
use crate::join_error::{JoinError, drop_quietly};
use crate::key::Id;
use crate::raw::{Standing, fits_in_block};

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
    F: Future<Output: Send + 'static> + Send + 'static,
{
    TaskBuilder::new().spawn(future)
}

#[cold]
#[track_caller]
pub(super) fn no_pool() -> ! {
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
        F: Future<Output: Send + 'static> + Send + 'static,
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
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        if pool.is_on_worker() {
            return self.spawn(future);
        }
        let (home, location) = (&pool.0, Location::caller());
        let open = home.pool().hold_open();
        let Some(queues) = &*open else {
            drop(open);
            drop_quietly(future);
            home.pool().count(0, 1);
            return JoinHandle::refused(JoinError::new(self.label(location).origin(), None));
        };
        let priority = self.priority.unwrap_or(Standing::default().priority);
        let (job, handle) = create(
            future,
            Meta::new(home.clone(), self.label(location), priority),
        );
        queues.inject(job);
        handle
    }

    #[inline(always)]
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
    F: Future<Output: Send + 'static> + Send + 'static,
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
