//! A worker thread: its state, how it runs and queues one task, and how it ends.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, PoisonError, mpsc};
use std::task::Context;
use std::time::Duration;
use std::{panic, thread};

use async_task::ScheduleInfo;

use super::driver::{self, Driver};
use super::job::{Job, Label};
use super::queues::{Local, Spot};
use super::shared::{Home, Shared, Station};
use super::{Order, trace};
use crate::key::Key;
use crate::raw::Standing;
use crate::scheduler::Core;
use crate::scheduler::turn::{self, Events};
use crate::{Executor, Task};

thread_local! {
    // With no destructor it is cheap to reach. The worker takes itself out before its thread ends.
    static WORKER: ManuallyDrop<RefCell<Option<Worker>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Calls `act` with the worker that this thread is, if it is one.
#[inline(always)]
pub(super) fn with<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    WORKER.with(|worker| act(worker.borrow().as_ref()))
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
        let running = &worker?.running;
        let label = running.label.borrow();
        let origin = label
            .as_ref()
            .filter(|_| running.key.get() == turn::key())?;
        let mut priority = running.shared_priority.borrow_mut();
        let priority = priority.get_or_insert_with(|| Arc::new(running.queued_at.get().into()));
        Some(Task::in_pool(
            turn::key(),
            origin.origin(),
            Arc::clone(priority),
        ))
    })
}

pub(super) struct Worker {
    pub core: Rc<Core>,
    pub home: Home,
    pub queues: Local,
    pub running: Running,
    pub driver: Driver,
    finished: Cell<u64>,
    cancelled: Cell<u64>,
}

/// The pool task that a worker is polling.
pub(super) struct Running {
    /// `None` between polls.
    label: RefCell<Option<Label>>,
    /// The key of the turn that it runs in.
    key: Cell<Key>,
    pub must_cancel: Cell<bool>,
    /// The pool's count of aborts before `must_cancel` was decided. An abort just after that finds
    /// the task still queued, so its wake-up is lost, and only the count tells of it.
    aborts_seen: Cell<usize>,
    /// Set as the task suspends.
    pub is_first_poll: Cell<bool>,
    pub queued_at: Cell<u8>,
    /// Made by the task's first call of `current`.
    pub shared_priority: RefCell<Option<Arc<AtomicU8>>>,
    /// What the task, which has woken itself, is to be queued at.
    pub new_priority: Cell<Option<u8>>,
}

impl Running {
    pub fn label(&self) -> Label {
        self.label.borrow().clone().expect("a task is running")
    }

    /// Its priority now, which its children inherit.
    #[inline]
    pub fn priority(&self) -> u8 {
        let shared = self.shared_priority.borrow();
        shared
            .as_ref()
            .map_or(self.queued_at.get(), |shared| shared.load(Relaxed))
    }
}

/// Queues a task that has been woken.
#[inline]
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
    pub fn enqueue(&self, job: Job) {
        let priority = job.metadata().priority();
        if self.running.label.borrow().is_none() {
            self.queues.push(job, priority, Spot::Behind);
            return self.driver.wake();
        }
        let spot = match self.pool().order {
            Order::Fifo => Spot::Behind,
            Order::Lifo => Spot::Next,
        };
        self.queues.push(job, priority, spot);
    }

    /// Queues the task that was woken during the poll that has just ended.
    fn requeue(&self, job: Job) {
        if let Some(priority) = self.running.new_priority.take() {
            job.metadata().set_priority(priority);
        }
        let priority = job.metadata().priority();
        // `FuturesUnordered` wakes itself when it has polled each child once. Were its task to go
        // behind for that, a tree of them would spread breadth first.
        if self.running.is_first_poll.get() && !turn::events().contains(Events::GAVE_WAY) {
            return self.enqueue(job);
        }
        self.queues.admit(priority);
        self.queues.push(job, priority, Spot::Behind);
    }

    /// Polls a task in a turn of its own under `key`, or cancels it.
    #[inline(always)]
    pub fn run(&self, job: Job, key: Key, cancel: bool) {
        let (running, meta) = (&self.running, job.metadata());
        running.aborts_seen.set(self.pool().aborts.load(Acquire));
        running.must_cancel.set(cancel || meta.is_aborted());
        running.queued_at.set(meta.priority());
        running.key.set(key);
        running.label.replace(Some(meta.label.clone()));
        trace::run(self, meta);
        turn::begin(key);
        job.run();
        running.label.take();
        running.shared_priority.take();
        running.queued_at.set(Standing::default().priority);
    }

    /// Has the task looked at again, if it may have been aborted as its poll was about to begin.
    #[inline]
    pub fn check_for_missed_abort(&self, cx: &Context<'_>) {
        if self.pool().aborts.load(Relaxed) != self.running.aborts_seen.get() {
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

    /// Cancels the tasks that this worker holds or has on its list, and those that they spawn.
    fn cancel_tasks(&self) {
        let list = self.station().suspended();
        let wakers: Vec<_> = list.iter().map(|(_, waker)| waker.clone()).collect();
        drop(list);
        wakers.into_iter().for_each(|waker| waker.wake());
        loop {
            let cancel = |job| self.run(job, Key::NONE, true);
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
        running: Running {
            label: RefCell::default(),
            key: Cell::new(Key::NONE),
            must_cancel: Cell::new(false),
            aborts_seen: Cell::new(0),
            is_first_poll: Cell::new(false),
            queued_at: Cell::new(Standing::default().priority),
            shared_priority: RefCell::default(),
            new_priority: Cell::new(None),
        },
        driver: Driver::default(),
        finished: Cell::new(0),
        cancelled: Cell::new(0),
    };
    let contacts = (core.address, executor.spawner());
    worker.station().executor.get_or_init(|| contacts);
    WORKER.with(|slot| slot.replace(Some(worker)));

    let polling = pool.polling.read().unwrap_or_else(PoisonError::into_inner);
    trace::worker(index, "worker started");
    _ = started.send(());
    // Only foreign code outside any task, such as a timer's waker, can panic here.
    let run = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        executor.try_block_on(driver::drive(core))
    }));
    let panic = run.map(|run| run.err().map(|fault| pool.fail(fault))).err();
    pool.close();
    drop(polling);
    // This waits until no worker polls any more.
    drop(pool.polling.write());

    let cancel_tasks = || {
        let _entered = executor.enter();
        with(|worker| worker.map(Worker::cancel_tasks));
    };
    cancel_tasks();
    if let Err(fault) = core.clear() {
        pool.fail(fault);
    }
    // The destructors of pinned tasks may have spawned more.
    cancel_tasks();
    if let Some(worker) = WORKER.with(|slot| slot.take()) {
        pool.count(worker.finished.get(), worker.cancelled.get());
    }
    trace::worker(index, "worker stopped");
    if let Some(panic) = panic {
        panic::resume_unwind(panic);
    }
}
