//! A worker's thread, from its start to its end.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::current::PollFlags;
use super::driver::{self, QueueSource};
use super::queues::local::Position;
use super::shutdown::WorkerState;
use super::task::PoolRef;
use super::worker::{self, Worker};
use crate::base::{Identity, JoinError, Key, RunError};
use crate::executor::{Builder, Executor};
use crate::mailbox::Address;
use crate::task::guest::{self, Guest};

/// Runs tasks until the pool closes, and then cancels those that are left. It sends on `started` once
/// it can be given tasks.
pub(super) fn run(
    pool: PoolRef,
    index: usize,
    position: Position,
    quantum: Option<Duration>,
    started: mpsc::Sender<()>,
) {
    let _alive = StateGuard::enter(&pool, index, WorkerState::Polling);
    let builder = Executor::builder().on_unobserved_panic(pool.on_panic);
    let executor = quantum.into_iter().fold(builder, Builder::quantum).build();
    // As the first source, it is asked before any other sleeps or waits for blocking jobs.
    executor.hooks().source_or(|| Rc::new(QueueSource));
    let worker = &Worker::new(pool.clone(), index, executor.owned_hooks(), position);
    let contacts = (worker.executor().address(), executor.spawner());
    worker.shared.executor.get_or_init(|| contacts);
    guest::set_runner(&ThisWorker);
    worker.enter(|| {
        #[cfg(feature = "tracing")]
        tracing::debug!(target: "fred_executor::pool", worker = index, "worker started");
        _ = started.send(());
        let main = poll_fn(|cx| driver::poll_tasks(worker, cx));
        report_failures(worker, || executor.try_block_on(main).err());
        pool.close();
        pool.shutdown.enter(index, WorkerState::Stopping);
        pool.shutdown.wait_for_polls();

        let _entered = executor.enter();
        driver::cancel_tasks(worker);
        report_failures(worker, || executor.clear());
        // What the executor dropped last may have spawned more.
        driver::cancel_tasks(worker);
    });
    report_failures(worker, || executor.shutdown().err());
    #[cfg(feature = "tracing")]
    tracing::debug!(target: "fred_executor::pool", worker = index, "worker stopped");
}

/// Runs a step of the executor's, and gives the pool what fails in it. Only foreign code outside any
/// task, such as a timer's waker, can make the step panic.
fn report_failures<I: IntoIterator<Item = RunError>>(worker: &Worker, step: impl FnOnce() -> I) {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(failures) => failures.into_iter().for_each(|it| worker.pool.fail(it)),
        Err(panic) => {
            let name = format!("worker {}", worker.index);
            let identity = Identity::new(Some(name.into()), Location::caller());
            let error = JoinError::new(identity, Some(panic));
            worker.pool.fail(RunError::UnobservedPanic(error));
        }
    }
}

/// Puts a worker back in its earlier state when it is dropped.
struct StateGuard(PoolRef, usize, WorkerState);

impl StateGuard {
    fn enter(pool: &PoolRef, worker: usize, state: WorkerState) -> Self {
        Self(pool.clone(), worker, pool.shutdown.enter(worker, state))
    }
}

impl Drop for StateGuard {
    fn drop(&mut self) {
        self.0.shutdown.enter(self.1, self.2);
    }
}

/// Answers the rest of the crate for the worker that this thread is.
struct ThisWorker;

impl guest::Runner for ThisWorker {
    fn is_main(&self, key: Key) -> bool {
        worker::with(|worker| worker.is_some_and(|worker| worker.key.get() == key))
    }

    fn running(&self) -> Option<Arc<Guest>> {
        worker::with(|worker| {
            let task = &worker?.current;
            task.has(PollFlags::POLLING).then(|| task.make_guest())
        })
    }

    fn latest(&self) -> Option<Arc<Guest>> {
        worker::with(|worker| worker?.current.guest())
    }

    fn block_on_task_of(&self, executor: Address) -> Option<Box<dyn Any>> {
        worker::with(|worker| {
            let (pool, index) = (&worker?.pool, worker?.index);
            let is_sibling =
                !executor.is_on_this_thread() && pool.executors().any(|it| it == executor);
            is_sibling.then(|| Box::new(StateGuard::enter(pool, index, WorkerState::Joining)) as _)
        })
    }
}
