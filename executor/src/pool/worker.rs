//! A worker's state, and how it queues, picks and runs one task.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::current::{CurrentTask, PollFlags};
use super::queues::local::{LocalQueues, Position};
use super::shared::WorkerShared;
use super::task::{self, PoolRef, Runnable};
use crate::base::{JoinError, Key};
use crate::raw::ScopedLocal;
use crate::raw::send_task::Polled;
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::wait::{Events, current_poll};

thread_local! {
    static WORKER: ScopedLocal<Worker> = const { ScopedLocal::new() };
}

/// Calls `act` with the worker that this thread is, if it is one.
#[inline(always)]
pub(super) fn with<R>(act: impl FnOnce(Option<&Worker>) -> R) -> R {
    ScopedLocal::with(&WORKER, act)
}

/// Whether this thread is a worker of `pool`.
#[inline]
pub(super) fn is_in(pool: &PoolRef) -> bool {
    with(|worker| worker.is_some_and(|worker| ptr::eq(&*worker.pool, &**pool)))
}

/// Which worker of its pool this thread is, counting from 0; or `None` on any other thread.
///
/// In a pool task, the answer may change at any await.
pub fn current_worker() -> Option<usize> {
    with(|worker| worker.map(|worker| worker.index))
}

/// Queues a task that has been woken between two polls.
#[inline(never)]
pub(super) fn schedule(task: Runnable) {
    with(|worker| match worker {
        Some(worker) if ptr::eq(&*worker.pool, &*task.metadata().pool) => worker.enqueue(task),
        _ => schedule_from_outside(task),
    });
}

#[inline(never)]
fn schedule_from_outside(task: Runnable) {
    task.metadata().pool.queues().inject(task);
}

pub(super) struct Worker {
    pub pool: PoolRef,
    pub index: usize,
    pub shared: Arc<CachePadded<WorkerShared>>,
    executor: OwnedHooks,
    /// Pool tasks are polled under the key of the executor's root, and cancelled under none.
    pub key: Cell<Key>,
    pub queues: LocalQueues<Runnable>,
    /// A task goes here when a pool task has spawned or woken it.
    position: Position,
    pub current: CurrentTask,
    /// This wakes the executor's main task, and is set only while that has no pool task to poll.
    parked: RefCell<Option<Waker>>,
}

impl Worker {
    pub fn new(pool: PoolRef, index: usize, executor: OwnedHooks, position: Position) -> Self {
        let for_fillers = pool.clone();
        let make_filler = Box::new(move || task::filler(for_fillers.clone()));
        Self {
            index,
            shared: Arc::clone(&pool.workers[index]),
            queues: LocalQueues::new(pool.queues(), index, executor.get().address(), make_filler),
            executor,
            key: Key::NONE.into(),
            position,
            current: CurrentTask::new(Arc::clone(&pool.changes)),
            parked: RefCell::default(),
            pool,
        }
    }

    /// Makes this thread this worker while `body` runs.
    pub fn enter(&self, body: impl FnOnce()) {
        WORKER.with(|slot| slot.lend(self, body));
    }

    #[inline]
    pub fn executor(&self) -> Hooks<'_> {
        self.executor.get()
    }

    pub fn set_parked(&self, waker: Option<Waker>) {
        self.parked.replace(waker);
    }

    pub fn is_parked(&self) -> bool {
        self.parked.borrow().is_some()
    }

    pub fn unpark(&self) {
        self.parked.take().into_iter().for_each(Waker::wake);
    }

    /// Queues a task that has been spawned or woken on this thread.
    #[inline(always)]
    pub fn enqueue(&self, task: Runnable) {
        if self.current.has(PollFlags::POLLING) {
            return self.queues.push(task, self.position);
        }
        self.enqueue_from_executor(task);
    }

    #[inline(never)]
    fn enqueue_from_executor(&self, task: Runnable) {
        self.queues.push(task, Position::Queue);
        self.unpark();
    }

    /// Queues the task that was woken during the poll that has just ended.
    #[inline(always)]
    fn requeue(&self, task: Runnable) {
        // `FuturesUnordered` wakes itself when it has polled each child once. Were its task to go
        // behind for that, a tree of them would spread breadth first.
        let keeps_place =
            self.current.has(PollFlags::FIRST_POLL) && !current_poll::has(Events::FOREIGN_YIELD);
        let position = if keeps_place {
            self.position
        } else {
            Position::Last
        };
        self.queues.push(task, position);
    }

    /// Wakes whoever awaits the task that has just ended. A waker's panic counts as that task's.
    #[inline(never)]
    fn wake_joiner(&self, joiner: Waker) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| joiner.wake())) {
            let error = JoinError::new(self.current.identity(), Some(panic));
            self.pool.report_unobserved(error);
        }
    }

    /// The next task to poll.
    #[inline(always)]
    pub fn pick(&self) -> Option<Runnable> {
        if self.current.notice_changes() {
            self.queues.sweep_soon();
        }
        self.queues.pick()
    }

    /// Polls a task, or cancels it.
    #[inline(always)]
    pub fn run(&self, task: Runnable, cancel: bool) {
        self.current.begin(task.metadata(), cancel);
        #[cfg(feature = "tracing")]
        if hooks::is_tracing() {
            self.current.trace(self.index);
        }
        hooks::begin_guest_poll(self.key.get());
        match task.poll() {
            Polled::Woken(task) => self.requeue(task),
            Polled::Done(Some(joiner)) => self.wake_joiner(joiner),
            Polled::Suspended | Polled::Done(None) => {}
        }
        self.current.end();
    }
}
