//! What the workers of a pool, and the threads around it, have in common.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::job::Job;
use super::queues::Queues;
use super::signals::{Signals, Summons};
use super::{Order, Report};
use crate::error::Failures;
use crate::mailbox::Address;
use crate::poison::IgnorePoison;
use crate::table::Table;
use crate::{JoinError, OnPanic, RunError};

pub(super) struct Shared {
    pub order: Order,
    pub on_panic: OnPanic,
    pub queues: Queues,
    pub signals: Signals,
    pub stations: Box<[CachePadded<Station>]>,
    /// Counts calls of `abort`. See `Current::aborts_seen`.
    pub aborts: AtomicUsize,
    closed: AtomicBool,
    /// Read by each spawn from outside, so that none is halfway done once the pool has closed.
    gate: CachePadded<RwLock<()>>,
    /// Read by each worker for as long as it may poll a task.
    pub polling: RwLock<()>,
    /// Counts pinned tasks, to deal them out in turn.
    pub pinned: AtomicUsize,
    ending: Mutex<Ending>,
}

/// What other threads need of one worker.
#[derive(Default)]
pub(super) struct Station {
    /// Set by the worker before the pool is handed out.
    pub executor: OnceLock<(Address, crate::Spawner)>,
    /// The unfinished tasks that first suspended here. Shutdown has no other way to find them.
    suspended: Mutex<Table<Waker>>,
}

impl Station {
    #[inline]
    pub fn suspended(&self) -> MutexGuard<'_, Table<Waker>> {
        self.suspended.lock().ignore_poison()
    }
}

#[derive(Default)]
struct Ending {
    report: Report,
    failures: Failures,
    /// Whether the owner has collected this, so that nobody will see a later fault.
    is_collected: bool,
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
    pub fn new(workers: usize, order: Order, on_panic: OnPanic) -> Self {
        Self {
            order,
            on_panic,
            queues: Queues::new(workers),
            signals: Signals::default(),
            stations: (0..workers).map(|_| CachePadded::default()).collect(),
            aborts: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            gate: CachePadded::default(),
            polling: RwLock::default(),
            pinned: AtomicUsize::new(0),
            ending: Mutex::default(),
        }
    }

    /// Queues a task from a thread that is not one of the workers.
    pub fn inject(&self, job: Job) {
        let priority = job.metadata().priority();
        self.queues.inject(job, priority);
        self.announce(priority);
    }

    #[inline]
    pub fn announce(&self, priority: u8) {
        self.rouse(self.signals.announce(priority));
    }

    #[inline]
    pub fn rouse(&self, summons: Option<Summons>) {
        if let Some(Summons(worker)) = summons {
            self.rouse_worker(worker);
        }
    }

    #[cold]
    fn rouse_worker(&self, worker: usize) {
        if let Some((address, _)) = self.stations[worker].executor.get() {
            address.rouse();
        }
    }

    pub fn has_tasks(&self) -> bool {
        self.signals
            .marked()
            .any(|priority| self.queues.has_tasks(priority))
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// Keeps the pool from closing until the guard is dropped, unless it has closed already.
    #[inline]
    pub fn hold_open(&self) -> Option<impl Sized> {
        let guard = self.gate.read().ignore_poison();
        (!self.closed.load(Relaxed)).then_some(guard)
    }

    /// Starts the shutdown.
    pub fn close(&self) {
        let gate = self.gate.write().ignore_poison();
        let was_closed = self.closed.swap(true, Release);
        drop(gate);
        if !was_closed {
            (0..self.stations.len()).for_each(|worker| self.rouse_worker(worker));
        }
    }

    fn ending(&self) -> MutexGuard<'_, Ending> {
        self.ending.lock().ignore_poison()
    }

    pub fn count(&self, finished: u64, cancelled: u64) {
        let report = &mut self.ending().report;
        report.finished += finished;
        report.cancelled += cancelled;
    }

    /// Shuts down with `fault`, which is printed if it is too late to return it.
    pub fn fail(&self, fault: RunError) {
        let mut ending = self.ending();
        if ending.is_collected {
            drop(ending);
            return drop(Failures::from_iter([fault]));
        }
        ending.failures.push(fault);
        drop(ending);
        self.close();
    }

    /// Applies the rule for a failure that nobody will read.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if let Some(fault) = self.on_panic.ends_run(error) {
            self.fail(fault);
        }
    }

    /// How the pool ended. Its workers must have been joined.
    pub fn collect(&self) -> (Failures, Report) {
        let mut ending = self.ending();
        ending.is_collected = true;
        (std::mem::take(&mut ending.failures), ending.report)
    }
}
