//! What the workers of a pool, and the threads around it, have in common.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock, RwLockReadGuard, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::queues::{Queued, Queues};
use super::shutdown::Shutdown;
use crate::base::{IgnorePoison, JoinError, OnPanic, RunError, Table};
use crate::executor::Spawner;
use crate::mailbox::Address;

/// What other threads need of one worker.
#[derive(Default)]
pub(super) struct WorkerShared {
    /// The worker sets this before the pool is handed out.
    pub executor: OnceLock<(Address, Spawner)>,
    suspended: Mutex<Table<Waker>>,
    /// These count the finished and the cancelled tasks of `spawn`. Only the worker writes them.
    ended: [AtomicCell<u64>; 2],
}

impl WorkerShared {
    /// The unfinished tasks that first suspended here. Shutdown has no other way to find them.
    #[inline]
    pub fn suspended(&self) -> MutexGuard<'_, Table<Waker>> {
        self.suspended.lock().ignore_poison()
    }

    #[inline]
    pub fn count_own(&self, is_cancelled: bool) {
        let count = &self.ended[usize::from(is_cancelled)];
        count.store(count.load() + 1);
    }
}

pub(super) struct Shared<T> {
    pub on_panic: OnPanic,
    /// This is weak so that a handle or a waker does not keep the queues of a pool that is gone.
    queues: Weak<Queues<T>>,
    /// Closing empties this. A spawn from outside locks it, so none is halfway done by then.
    open_queues: CachePadded<RwLock<Option<Arc<Queues<T>>>>>,
    is_closed: AtomicBool,
    pub workers: Box<[Arc<CachePadded<WorkerShared>>]>,
    /// This counts the tasks that were aborted, failed or given a new priority.
    pub changes: Arc<AtomicUsize>,
    pinned_spawns: AtomicUsize,
    /// As in `WorkerShared`, for pinned tasks and for those that came after the pool had closed.
    ended: [AtomicCell<u64>; 2],
    pub shutdown: Shutdown,
}

impl<T: Queued> Shared<T> {
    pub fn new(workers: usize, on_panic: OnPanic, shutdown_timeout: Duration) -> Self {
        let queues = Arc::new(Queues::new(workers));
        Self {
            on_panic,
            queues: Arc::downgrade(&queues),
            open_queues: RwLock::new(Some(queues)).into(),
            is_closed: AtomicBool::new(false),
            workers: (0..workers).map(|_| Arc::default()).collect(),
            changes: Arc::default(),
            pinned_spawns: AtomicUsize::new(0),
            ended: Default::default(),
            shutdown: Shutdown::new(workers, shutdown_timeout),
        }
    }

    pub fn executors(&self) -> impl Iterator<Item = Address> {
        (self.workers.iter()).filter_map(|worker| Some(worker.executor.get()?.0))
    }

    pub fn next_worker_to_pin(&self) -> usize {
        self.pinned_spawns.fetch_add(1, Relaxed) % self.workers.len()
    }

    /// The queues, for a task that is unfinished, also if the pool has closed.
    pub fn queues(&self) -> Arc<Queues<T>> {
        self.queues.upgrade().expect("workers outlive their tasks")
    }

    /// The queues, unless the pool has closed. It cannot close until the guard is dropped.
    #[inline]
    pub fn hold_open(&self) -> RwLockReadGuard<'_, Option<Arc<Queues<T>>>> {
        self.open_queues.read().ignore_poison()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    /// Starts the shutdown.
    pub fn close(&self) {
        let mut open_queues = self.open_queues.write().ignore_poison();
        self.is_closed.store(true, Release);
        self.shutdown.begin(None);
        if let Some(queues) = open_queues.take() {
            (0..self.workers.len()).for_each(|worker| queues.wake_worker(worker));
        }
    }

    /// Shuts down with `failure`, which is printed if it is too late to return it.
    pub fn fail(&self, failure: RunError) {
        self.shutdown.record(failure);
        self.close();
    }

    /// Applies the rule for a failure that nobody will read.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if let Some(failure) = self.on_panic.ends_run(error) {
            self.fail(failure);
        }
    }

    /// Counts a task that has ended, on any thread.
    pub fn count(&self, is_cancelled: bool) {
        self.ended[usize::from(is_cancelled)].fetch_add(1);
    }

    /// How many tasks have been cancelled, or else how many have finished.
    pub fn total(&self, is_cancelled: bool) -> u64 {
        let all = self.workers.iter().map(|it| &it.ended).chain([&self.ended]);
        all.map(|it| it[usize::from(is_cancelled)].load()).sum()
    }
}
