//! What the workers of a pool, and the threads around it, have in common.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock, RwLockReadGuard, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::queues::Queues;
use super::shutdown::Shutdown;
use super::{Order, Report};
use crate::mailbox::Address;
use crate::poison::IgnorePoison;
use crate::table::Table;
use crate::{JoinError, OnPanic, RunError};

pub(super) struct Shared {
    pub order: Order,
    pub on_panic: OnPanic,
    /// This is weak so that a handle or a waker does not keep the queues of a pool that is gone.
    pub queues: Weak<Queues>,
    pub stations: Box<[Arc<CachePadded<Station>>]>,
    /// Counts the tasks that were aborted, failed or given a new priority.
    pub changes: Arc<AtomicUsize>,
    closed: AtomicBool,
    /// Read by each spawn from outside, so that none is halfway done once the pool has closed.
    /// Closing empties it.
    gate: CachePadded<RwLock<Option<Arc<Queues>>>>,
    /// Counts pinned tasks, to deal them out in turn.
    pub pinned: AtomicUsize,
    pub shutdown: Shutdown,
    /// Counts the tasks that no worker counts: pinned ones, and those that came too late.
    report: Mutex<Report>,
}

/// What other threads need of one worker.
#[derive(Default)]
pub(super) struct Station {
    /// Set by the worker before the pool is handed out.
    pub executor: OnceLock<(Address, crate::Spawner)>,
    /// The unfinished tasks that first suspended here. Shutdown has no other way to find them.
    suspended: Mutex<Table<Waker>>,
    /// Only the worker writes these counts.
    pub finished: AtomicCell<u64>,
    pub cancelled: AtomicCell<u64>,
}

impl Station {
    #[inline]
    pub fn suspended(&self) -> MutexGuard<'_, Table<Waker>> {
        self.suspended.lock().ignore_poison()
    }
}

/// A task's hold on its pool. Each worker has its own, so that they do not contend on one count.
#[derive(Clone)]
pub(super) struct Home(Arc<CachePadded<Arc<Shared>>>);

impl Home {
    pub fn new(pool: &Arc<Shared>) -> Self {
        Self(Arc::new(CachePadded::new(Arc::clone(pool))))
    }

    #[inline]
    pub fn pool(&self) -> &Arc<Shared> {
        &self.0
    }
}

impl Shared {
    pub fn new(
        workers: usize,
        queues: &Arc<Queues>,
        order: Order,
        on_panic: OnPanic,
        timeout: Duration,
    ) -> Self {
        Self {
            order,
            on_panic,
            queues: Arc::downgrade(queues),
            stations: (0..workers).map(|_| Arc::default()).collect(),
            changes: Arc::default(),
            closed: AtomicBool::new(false),
            gate: RwLock::new(Some(Arc::clone(queues))).into(),
            pinned: AtomicUsize::new(0),
            shutdown: Shutdown::new(workers, timeout),
            report: Mutex::default(),
        }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// The queues, unless the pool has closed. It cannot close until the guard is dropped.
    #[inline]
    pub fn hold_open(&self) -> RwLockReadGuard<'_, Option<Arc<Queues>>> {
        self.gate.read().ignore_poison()
    }

    /// Starts the shutdown.
    pub fn close(&self) {
        let mut gate = self.gate.write().ignore_poison();
        self.closed.store(true, Release);
        let queues = gate.take();
        drop(gate);
        self.shutdown.begin();
        queues.inspect(|queues| queues.rouse_all());
    }

    pub fn count(&self, finished: u64, cancelled: u64) {
        let mut report = self.report.lock().ignore_poison();
        report.finished += finished;
        report.cancelled += cancelled;
    }

    /// Shuts down with `fault`, which is printed if it is too late to return it.
    pub fn fail(&self, fault: RunError) {
        self.shutdown.record(fault);
        self.close();
    }

    /// Applies the rule for a failure that nobody will read.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if let Some(fault) = self.on_panic.ends_run(error) {
            self.fail(fault);
        }
    }

    pub fn report(&self) -> Report {
        let mut report = *self.report.lock().ignore_poison();
        for station in &self.stations {
            report.finished += station.finished.load();
            report.cancelled += station.cancelled.load();
        }
        report
    }

    pub fn executors(&self) -> impl Iterator<Item = Address> {
        let stations = self.stations.iter();
        stations.filter_map(|station| Some(station.executor.get()?.0))
    }
}
