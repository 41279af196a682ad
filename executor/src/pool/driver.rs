//! How a worker's executor comes to poll pool tasks.
//!
//! The executor's main task polls them, and each counts as one of the executor's polls. So timers,
//! sockets and pinned tasks are served as often as between local tasks. The worker counts as asleep
//! only while the executor sleeps, since one that is busy with a pinned task cannot take a new task.

use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{mem, thread};

use super::task::Runnable;
use super::worker::{self, Worker};
use crate::base::Key;
use crate::scheduler::hooks::{self, EventSource, Hooks, NextEvent, Phase};
use crate::wait::current_poll;

/// One poll of the executor's main task, which ends when the pool closes.
#[inline(never)]
pub(super) fn poll_tasks(worker: &Worker, cx: &mut Context<'_>) -> Poll<()> {
    let (executor, pool) = (worker.executor(), &*worker.pool);
    worker.key.set(current_poll::key());
    worker.set_parked(None);
    worker.current.forget_guest();
    let must_alternate = executor.has_work();
    // The executor has counted one poll already.
    let mut is_counted = true;
    let has_more = loop {
        if pool.is_closed() {
            hooks::begin_guest_poll(worker.key.get());
            return Poll::Ready(());
        }
        let task = worker.pick().or_else(|| search(worker));
        worker.queues.stop_search();
        let Some(task) = task else { break false };
        if !mem::take(&mut is_counted) {
            executor.count_guest_poll();
        }
        worker.run(task, false);
        if must_alternate || executor.has_new_work() {
            break true;
        }
    };
    // The executor must not take the last pool task's `exit` or yield for its main task's.
    hooks::begin_guest_poll(worker.key.get());
    if has_more {
        cx.waker().wake_by_ref();
    } else {
        worker.set_parked(Some(cx.waker().clone()));
        executor.activate_sources();
    }
    Poll::Pending
}

#[inline(never)]
fn search(worker: &Worker) -> Option<Runnable> {
    let may_go_on = || !worker.executor().has_work() && !worker.pool.is_closed();
    worker.queues.search(may_go_on, || worker.pick())
}

/// Cancels every task that no other worker has in hand, and those that their destructors spawn.
pub(super) fn cancel_tasks(worker: &Worker) {
    worker.key.set(Key::NONE);
    let cancel = |task| worker.run(task, true);
    let (earlier, later) = worker.pool.workers.split_at(worker.index);
    for owner in later.iter().chain(earlier) {
        loop {
            let wakers: Vec<_> = owner.suspended().iter().map(|it| it.1.clone()).collect();
            wakers.into_iter().for_each(Waker::wake);
            while worker.queues.drain().map(cancel).count() != 0 {}
            let mut suspended = owner.suspended();
            if suspended.is_empty() {
                break drop(mem::take(&mut *suspended));
            }
            drop(suspended);
            // A worker that is still in a poll does all this itself once that returns.
            if worker.pool.shutdown.has_polls() {
                break;
            }
            // Another worker is dropping one of the tasks, or another thread is queueing one.
            thread::sleep(Duration::from_micros(50));
        }
    }
}

fn with_worker<R: Default>(act: impl FnOnce(&Worker) -> R) -> R {
    worker::with(|worker| worker.map(act).unwrap_or_default())
}

fn is_needed(worker: &Worker) -> bool {
    worker.pool.is_closed() || worker.queues.has_tasks_anywhere()
}

/// Watches the pool's queues for the executor while its main task is parked.
pub(super) struct QueueSource;

impl EventSource for QueueSource {
    fn is_active(&self) -> bool {
        with_worker(Worker::is_parked)
    }

    fn next_event(&self, _: Hooks<'_>) -> NextEvent {
        NextEvent::Unknown
    }

    /// This never sleeps. It keeps the executor from sleeping if a task has come meanwhile.
    fn sleep(&self, _: Hooks<'_>, _: Option<Duration>) -> bool {
        with_worker(|worker| {
            worker.queues.start_sleep();
            is_needed(worker)
        })
    }

    fn deliver(&self, _: Hooks<'_>, phase: Phase) {
        with_worker(|worker| {
            let is_searching = phase == Phase::AfterSleep && worker.queues.stop_sleep();
            // A pinned task may run first and may block, so another worker must search instead.
            if is_searching && worker.executor().has_work() {
                worker.queues.stop_search();
            }
            if worker.is_parked() && (is_searching || is_needed(worker)) {
                worker.unpark();
            }
        });
    }

    /// The executor waits for its blocking jobs next, and one of them may wait for a task that a
    /// pinned task's destructor has just spawned.
    fn tasks_dropped(&self, _: Hooks<'_>) {
        with_worker(cancel_tasks);
    }

    fn trim(&self, _: usize) {
        with_worker(|worker| worker.queues.maintain());
    }
}
