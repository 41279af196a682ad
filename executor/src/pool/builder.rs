//! A pool's settings.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use super::idle::MAX_WORKERS;
use super::owner::Pool;
use super::queues::local::Position;
use super::shared::Shared;
use super::spawner::Spawner;
use super::task::PoolRef;
use crate::base::OnPanic;
use crate::policy;

/// The order in which a worker runs its ready tasks of equal priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The task that became ready first runs next.
    #[default]
    Fifo,
    /// The task that a pool task most recently spawned or woke runs next, so trees run depth first
    /// and keep few tasks alive.
    ///
    /// The ready tasks form a stack. One that yields, or that is spawned or woken from outside the
    /// pool's tasks, as by a timer, joins a queue instead. That queue is served when the stack is
    /// empty, and once every 61 polls. A task that wakes itself in its first poll, other than by
    /// this crate's yields, stays on top.
    Lifo,
}

impl From<policy::Fifo> for Order {
    fn from(_: policy::Fifo) -> Self {
        Self::Fifo
    }
}

impl From<policy::Lifo> for Order {
    fn from(_: policy::Lifo) -> Self {
        Self::Lifo
    }
}

/// Configures a [`Pool`].
///
/// ```
/// use fred_executor::pool::Pool;
/// use fred_executor::{OnPanic, policy};
///
/// let pool = Pool::builder()
///     .workers(3)
///     .policy(policy::Lifo)
///     .on_unobserved_panic(OnPanic::Continue)
///     .build()?;
/// assert_eq!(pool.workers(), 3);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `build` to make the pool"]
pub struct Builder {
    workers: Option<usize>,
    order: Order,
    on_panic: OnPanic,
    quantum: Option<Duration>,
    stack_size: Option<usize>,
    shutdown_timeout: Option<Duration>,
}

impl Pool {
    /// Returns a [`Builder`] with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Sets how many threads run tasks. The default is [`thread::available_parallelism`].
    pub fn workers(mut self, workers: usize) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Sets the order of tasks of equal priority: [`policy::Fifo`], which is the default, or
    /// [`policy::Lifo`].
    pub fn policy(mut self, order: impl Into<Order>) -> Self {
        self.order = order.into();
        self
    }

    /// Sets what happens when a task panics and nobody reads that from its handle. The default,
    /// [`OnPanic::Stop`], shuts the pool down.
    pub fn on_unobserved_panic(mut self, action: OnPanic) -> Self {
        self.on_panic = action;
        self
    }

    /// Sets about how long a task runs before a [`checkpoint`](crate::checkpoint) makes it yield.
    /// The default is 1 ms.
    pub fn quantum(mut self, quantum: Duration) -> Self {
        self.quantum = Some(quantum);
        self
    }

    /// Sets the size of each worker's stack, in bytes. The default is that of [`std::thread`].
    pub fn thread_stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Limits how long the pool's [shutdown](super#shutdown) may take, whatever starts it.
    ///
    /// By default it takes as long as it needs. See [`Pool::shutdown_timeout`] for what happens
    /// when time is up.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = Some(timeout);
        self
    }

    /// Makes the pool, and starts its workers.
    ///
    /// # Errors
    /// If `workers` is not between 1 and 65,535, or the system refuses a thread. No thread is left.
    pub fn build(self) -> io::Result<Pool> {
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let workers = self.workers.unwrap_or_else(cores);
        if !(1..=MAX_WORKERS).contains(&workers) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!(
                    "a pool has 1 to {MAX_WORKERS} workers, not {workers}: give `workers` such a \
                     number, or leave it out for one on each core"
                ),
            ));
        }
        let timeout = self.shutdown_timeout.unwrap_or(Duration::MAX);
        let shared = Shared::new(workers, self.on_panic, timeout);
        let shared = PoolRef::new(Arc::new(shared));
        let (spawner, threads) = (Spawner { shared }, Vec::new());
        let mut pool = Pool { spawner, threads };
        let position = match self.order {
            Order::Fifo => Position::Queue,
            Order::Lifo => Position::Stack,
        };
        for index in 0..workers {
            let (started, has_started) = mpsc::channel();
            let mut thread = thread::Builder::new().name(format!("fred-worker-{index}"));
            if let Some(bytes) = self.stack_size {
                thread = thread.stack_size(bytes);
            }
            let (shared, quantum) = (pool.shared.with_own_count(), self.quantum);
            let run = move || super::thread::run(shared, index, position, quantum, started);
            let thread = thread.spawn(run)?;
            if has_started.recv().is_err() {
                // The thread has panicked, and the panic hook has printed why.
                _ = thread.join();
                return Err(io::Error::other("a worker could not make its executor"));
            }
            pool.threads.push(thread);
        }
        Ok(pool)
    }
}
