//! A worker thread: its state, how it runs and queues one task, and how it ends.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use async_task::ScheduleInfo;
use crossbeam_utils::CachePadded;

use super::current::{Current, Notes};
use super::driver::{self, Driver};
use super::job::{self, Job};
use super::queues::{Local, Queues, Spot};
use super::shared::{Home, Shared, Station};
use super::shutdown::Phase;
use super::sweep::SweepTimer;
use super::{Order, trace};
use crate::Executor;
use crate::error::{Failures, RunError};
use crate::join_error::{JoinError, Origin};
use crate::key::Key;
use crate::mailbox::Address;
use crate::raw::Scoped;
use crate::scheduler::Core;
use crate::scheduler::turn::{self, Events};
use crate::table::Table;
use crate::task::guest::{self, Guest};

thread_local! {
    static WORKER: Scoped<Worker> = const { Scoped::new() };
}

/// Calls `act` with the worker that this thread is, if it is one.
#[inline(always)]
pub(super) fn with<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    Scoped::with(&WORKER, act)
}

/// Which worker of its pool this thread is, counting from 0; or `None` on any other thread.
///
/// In a pool task, the answer may change at any await.
pub fn current_worker() -> Option<usize> {
    with(|worker| worker.map(Worker::index))
}

/// Answers for the worker that this thread is.
struct ThisWorker;

impl guest::Host for ThisWorker {
    fn is_main(&self, key: Key) -> bool {
        with(|worker| worker.is_some_and(|worker| worker.key.get() == key))
    }

    fn running(&self) -> Option<Arc<Guest>> {
        with(|worker| {
            let worker = worker.filter(|worker| worker.current.has(Notes::POLLING))?;
            Some(worker.current.make_guest(&worker.changes))
        })
    }

    fn latest(&self) -> Option<Arc<Guest>> {
        with(|worker| worker?.current.guest())
    }

    fn block_on_task_of(&self, executor: Address) -> Option<Box<dyn Any>> {
        with(|worker| {
            let worker = worker.filter(|_| !executor.is_on_this_thread())?;
            let is_sibling = worker.pool.executors().any(|it| it.id == executor.id);
            is_sibling.then(|| {
                Box::new(InPhase::enter(&worker.pool, worker.index(), Phase::Joining)) as _
            })
        })
    }
}

/// Puts a worker back in its earlier phase when it is dropped.
struct InPhase(Arc<Shared>, usize, Phase);

impl InPhase {
    fn enter(pool: &Arc<Shared>, worker: usize, phase: Phase) -> Self {
        Self(Arc::clone(pool), worker, pool.shutdown.enter(worker, phase))
    }
}

impl Drop for InPhase {
    fn drop(&mut self) {
        self.0.shutdown.enter(self.1, self.2);
    }
}

pub(super) struct Worker {
    pub core: Rc<Core>,
    pub home: Home,
    pub queues: Local,
    pub current: Current,
    pub driver: Driver,
    pool: Arc<Shared>,
    /// The same count as `Shared::changes`, one load nearer.
    pub changes: Arc<AtomicUsize>,
    /// That count before this worker picked its task. An abort just after the task was checked for
    /// one finds it still queued, so the abort's wake-up is lost, and only the count tells of it.
    changes_seen: Cell<usize>,
    sweep_timer: SweepTimer,
    /// Where a task goes that a pool task has spawned or woken.
    spot: Spot,
    /// The key of the turns that pool tasks run in.
    pub key: Cell<Key>,
    station: Arc<CachePadded<Station>>,
}

/// Queues a task that has been woken.
#[inline(never)]
pub(super) fn schedule(job: Job, info: ScheduleInfo) {
    with(|worker| match worker {
        Some(worker) if worker.is_in(job.metadata().home.pool()) => {
            if info.woken_while_running {
                worker.requeue(job);
            } else {
                worker.enqueue(job);
            }
        }
        _ => schedule_from_outside(job),
    });
}

#[inline(never)]
fn schedule_from_outside(job: Job) {
    let queues = job.metadata().home.pool().queues.upgrade();
    queues.expect("the workers outlive every task").inject(job);
}

impl Worker {
    #[inline]
    pub fn pool(&self) -> &Shared {
        &self.pool
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.queues.index
    }

    #[inline]
    pub fn station(&self) -> &Station {
        &self.station
    }

    #[inline]
    pub fn is_in(&self, pool: &Shared) -> bool {
        std::ptr::eq(self.pool(), pool)
    }

    /// Queues a task that has been spawned or woken on this thread.
    #[inline(always)]
    pub fn enqueue(&self, job: Job) {
        if self.current.has(Notes::POLLING) {
            self.queues.push(job, self.spot);
        } else {
            self.enqueue_from_executor(job);
        }
    }

    #[inline(never)]
    fn enqueue_from_executor(&self, job: Job) {
        self.queues.push(job, Spot::Behind);
        self.driver.wake();
    }

    /// Queues the task that was woken during the poll that has just ended.
    #[inline(always)]
    fn requeue(&self, job: Job) {
        let mut spot = Spot::Last;
        if self.current.has(Notes::NEW_GUEST | Notes::FIRST_POLL) {
            if let Some(guest) = self.current.guest() {
                job.metadata().guest.get_or_init(|| guest);
            }
            // `FuturesUnordered` wakes itself when it has polled each child once. Were its task to
            // go behind for that, a tree of them would spread breadth first.
            if self.current.has(Notes::FIRST_POLL) && !turn::events().contains(Events::GAVE_WAY) {
                spot = self.spot;
            }
        }
        self.queues.push(job, spot);
    }

    /// The next task to poll.
    #[inline(always)]
    pub fn pick(&self) -> Option<Job> {
        let changes = self.changes.load(Acquire);
        if changes != self.changes_seen.get() {
            self.notice_changes(changes);
        }
        self.queues.pick(&|| self.maintain_queues())
    }

    #[cold]
    fn notice_changes(&self, changes: usize) {
        self.changes_seen.set(changes);
        self.sweep_timer.restart();
        self.sweep_timer.run_if_due(|| self.queues.sweep());
    }

    pub fn maintain_queues(&self) {
        self.sweep_timer.run_if_due(|| self.queues.sweep());
        self.queues.shrink(|| job::filler(&self.home));
    }

    /// Polls a task in a turn of its own, or cancels it.
    #[inline(always)]
    pub fn run(&self, job: Job, cancel: bool) {
        self.current.begin(job.metadata(), cancel);
        trace::run(self, job.metadata());
        turn::begin(self.key.get());
        job.run();
        self.current.end();
    }

    /// Has the task looked at again, if it may have been aborted as its poll was about to begin.
    #[inline]
    pub fn check_for_missed_abort(&self, cx: &Context<'_>) {
        if self.changes.load(Relaxed) != self.changes_seen.get() {
            cx.waker().wake_by_ref();
        }
    }

    #[inline]
    pub fn count_end(&self, is_cancelled: bool) {
        let count = if is_cancelled {
            &self.station.cancelled
        } else {
            &self.station.finished
        };
        count.store(count.load() + 1);
    }

    /// Runs tasks until the pool closes, and then cancels those that are left.
    fn serve(&self, executor: &Executor, started: mpsc::Sender<()>) {
        let pool = self.pool();
        trace::worker(self.index(), "worker started");
        _ = started.send(());
        self.report_failures(|| {
            let outcome = executor.try_block_on(driver::drive(&self.core));
            outcome.err().into_iter().collect()
        });
        pool.close();
        pool.shutdown.enter(self.index(), Phase::Stopping);
        pool.shutdown.wait_for_polls();

        let _entered = executor.enter();
        self.cancel_tasks();
        self.report_failures(|| self.core.clear());
        // What the executor dropped last may have spawned more.
        self.cancel_tasks();
    }

    /// Runs a step of the executor's, and gives the pool what fails in it. Only foreign code outside
    /// any task, such as a timer's waker, can make it panic.
    fn report_failures(&self, step: impl FnOnce() -> Failures) {
        let mut failures = catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
            let origin = Origin {
                name: Some(format!("worker {}", self.index()).into()),
                ..Origin::nameless(Location::caller())
            };
            let error = JoinError::new(origin, Some(panic));
            Failures::from_iter([RunError::UnobservedPanic(error)])
        });
        while let Some(failure) = failures.pop() {
            self.pool.fail(failure);
        }
    }

    /// Cancels every task that no other worker has in hand, and those that they spawn.
    pub fn cancel_tasks(&self) {
        self.key.set(Key::NONE);
        let cancel_queued = || {
            while self
                .queues
                .take_leftovers()
                .map(|job| self.run(job, true))
                .count()
                != 0
            {}
        };
        let (earlier, later) = self.pool.stations.split_at(self.index());
        for station in later.iter().chain(earlier) {
            loop {
                let list = station.suspended();
                let wakers: Vec<_> = list.iter().map(|(_, waker)| waker.clone()).collect();
                drop(list);
                wakers.into_iter().for_each(Waker::wake);
                cancel_queued();
                let mut list = station.suspended();
                if list.is_empty() {
                    *list = Table::new();
                    break;
                }
                drop(list);
                // A worker that is late does all this itself once its poll returns.
                if self.pool.shutdown.has_polls() {
                    break;
                }
                // Another worker is dropping one of them, or another thread is queueing one.
                thread::sleep(Duration::from_micros(50));
            }
        }
    }
}

/// The life of a worker thread. It reports on `started` once it can be given tasks.
pub(super) fn live(
    pool: &Arc<Shared>,
    queues: Arc<Queues>,
    index: usize,
    quantum: Option<Duration>,
    started: mpsc::Sender<()>,
) {
    let _alive = InPhase::enter(pool, index, Phase::Polling);
    let mut builder = Executor::builder().on_unobserved_panic(pool.on_panic);
    if let Some(quantum) = quantum {
        builder = builder.quantum(quantum);
    }
    let executor = builder.build();
    let core = &executor.core;
    let worker = Worker {
        core: Rc::clone(core),
        home: Home::new(pool),
        queues: Local::new(queues, index, core.address),
        pool: Arc::clone(pool),
        changes: Arc::clone(&pool.changes),
        changes_seen: Cell::new(0),
        sweep_timer: SweepTimer::default(),
        current: Current::new(),
        spot: match pool.order {
            Order::Fifo => Spot::Behind,
            Order::Lifo => Spot::Next,
        },
        key: Cell::new(Key::NONE),
        driver: Driver::default(),
        station: Arc::clone(&pool.stations[index]),
    };
    guest::set_host(&ThisWorker);
    let contacts = (core.address, executor.spawner());
    worker.station().executor.get_or_init(|| contacts);
    WORKER.with(|slot| slot.lend(&worker, || worker.serve(&executor, started)));
    worker.report_failures(|| core.close());
    trace::worker(index, "worker stopped");
}
