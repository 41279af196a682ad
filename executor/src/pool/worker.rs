//! A worker thread: its state, how it runs and queues one task, and how it ends.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, mpsc};
use std::task::Context;
use std::time::Duration;
use std::{panic, thread};

use async_task::ScheduleInfo;

use super::current::{Current, Notes};
use super::driver::{self, Driver};
use super::job::Job;
use super::queues::{Local, Spot};
use super::shared::{Home, Shared, Station};
use super::{Order, trace};
use crate::key::Key;
use crate::poison::IgnorePoison;
use crate::raw::Scoped;
use crate::scheduler::Core;
use crate::scheduler::turn::{self, Events};
use crate::{Executor, Task};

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

/// The pool task that is being polled, unless a task of an executor inside it is.
pub(crate) fn current_task() -> Option<Task> {
    with(|worker| {
        let Worker { current, key, .. } = worker?;
        (current.has(Notes::POLLING) && key.get() == turn::key()).then(|| {
            Task::in_pool(
                key.get(),
                current.label().origin(),
                current.share_priority(None),
            )
        })
    })
}

pub(super) struct Worker {
    pub core: Rc<Core>,
    pub home: Home,
    pub queues: Local,
    pub current: Current,
    pub driver: Driver,
    /// Where a task goes that a pool task has spawned or woken.
    spot: Spot,
    /// The key of the turns that pool tasks run in.
    pub key: Cell<Key>,
    finished: Cell<u64>,
    cancelled: Cell<u64>,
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
    let home = job.metadata().home.clone();
    home.pool().inject(job);
}

impl Worker {
    #[inline]
    pub fn pool(&self) -> &Shared {
        &self.queues.pool
    }

    #[inline]
    pub fn index(&self) -> usize {
        self.queues.index
    }

    #[inline]
    pub fn station(&self) -> &Station {
        &self.pool().stations[self.index()]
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
        if self.current.has(Notes::SHARED | Notes::FIRST_POLL) {
            job.metadata().set_priority(self.current.priority());
            // `FuturesUnordered` wakes itself when it has polled each child once. Were its task to
            // go behind for that, a tree of them would spread breadth first.
            if self.current.has(Notes::FIRST_POLL) && !turn::events().contains(Events::GAVE_WAY) {
                spot = self.spot;
            }
        }
        self.queues.push(job, spot);
    }

    /// Polls a task in a turn of its own, or cancels it.
    #[inline(always)]
    pub fn run(&self, job: Job, cancel: bool) {
        self.current
            .aborts_seen
            .set(self.pool().aborts.load(Acquire));
        self.current.begin(job.metadata(), cancel);
        trace::run(self, job.metadata());
        turn::begin(self.key.get());
        job.run();
        self.current.end();
    }

    /// Has the task looked at again, if it may have been aborted as its poll was about to begin.
    #[inline]
    pub fn check_for_missed_abort(&self, cx: &Context<'_>) {
        if self.pool().aborts.load(Relaxed) != self.current.aborts_seen.get() {
            cx.waker().wake_by_ref();
        }
    }

    #[inline]
    pub fn count_end(&self, is_cancelled: bool) {
        let count = if is_cancelled {
            &self.cancelled
        } else {
            &self.finished
        };
        count.update(|count| count + 1);
    }

    /// Runs tasks until the pool closes, and then cancels those that are left.
    fn serve(&self, executor: &Executor, started: mpsc::Sender<()>) -> thread::Result<()> {
        let pool = self.pool();
        let polling = pool.polling.read().ignore_poison();
        trace::worker(self.index(), "worker started");
        _ = started.send(());
        // Only foreign code outside any task, such as a timer's waker, can panic here.
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            if let Err(fault) = executor.try_block_on(driver::drive(&self.core)) {
                pool.fail(fault);
            }
        }));
        pool.close();
        drop(polling);
        // This waits until no worker polls any more.
        drop(pool.polling.write());

        let _entered = executor.enter();
        self.cancel_tasks();
        if let Err(fault) = self.core.clear().into_result() {
            pool.fail(fault);
        }
        // The destructors of pinned tasks may have spawned more.
        self.cancel_tasks();
        outcome
    }

    /// Cancels the tasks that this worker holds or has on its list, and those that they spawn.
    fn cancel_tasks(&self) {
        self.key.set(Key::NONE);
        let list = self.station().suspended();
        let wakers: Vec<_> = list.iter().map(|(_, waker)| waker.clone()).collect();
        drop(list);
        wakers.into_iter().for_each(|waker| waker.wake());
        loop {
            let cancel = |job| self.run(job, true);
            if self.queues.take_leftovers().map(cancel).count() != 0 {
                continue;
            }
            if self.station().suspended().is_empty() {
                return;
            }
            // Another worker is dropping one of them, or another thread is queueing one.
            thread::sleep(Duration::from_micros(50));
        }
    }
}

/// The life of a worker thread. It reports on `started` once it can be given tasks.
pub(super) fn live(
    pool: &Arc<Shared>,
    index: usize,
    quantum: Option<Duration>,
    started: mpsc::Sender<()>,
) {
    let mut builder = Executor::builder().on_unobserved_panic(pool.on_panic);
    if let Some(quantum) = quantum {
        builder = builder.quantum(quantum);
    }
    let executor = builder.build();
    let core = &executor.core;
    let worker = Worker {
        core: Rc::clone(core),
        home: Home::new(pool),
        queues: Local::new(Arc::clone(pool), index),
        current: Current::new(),
        spot: match pool.order {
            Order::Fifo => Spot::Behind,
            Order::Lifo => Spot::Next,
        },
        key: Cell::new(Key::NONE),
        driver: Driver::default(),
        finished: Cell::new(0),
        cancelled: Cell::new(0),
    };
    let contacts = (core.address, executor.spawner());
    worker.station().executor.get_or_init(|| contacts);
    let outcome = WORKER.with(|slot| slot.lend(&worker, || worker.serve(&executor, started)));
    pool.count(worker.finished.get(), worker.cancelled.get());
    trace::worker(index, "worker stopped");
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic));
}
