//! Every interleaving of queueing a task with workers that search, sleep and clear marks.
//! A lost wake-up leaves every worker asleep, which loom reports as a deadlock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicUsize;
use loom::sync::{Condvar, Mutex};
use loom::thread;

use super::idle::Idle;

const PRIORITY: u8 = 200;

/// Relaxed counts stand in for the queues, so all the ordering must come from `Idle`.
#[derive(Default)]
struct Model {
    idle: Idle,
    pushed: AtomicUsize,
    taken: AtomicUsize,
    parkers: [(Mutex<bool>, Condvar); 2],
}

impl Model {
    fn wake(&self, sleeper: Option<usize>) {
        if let Some(worker) = sleeper {
            *self.parkers[worker].0.lock().unwrap() = true;
            self.parkers[worker].1.notify_one();
        }
    }

    fn sleep(&self, worker: usize) {
        let mut is_woken = self.parkers[worker].0.lock().unwrap();
        while !std::mem::take(&mut *is_woken) {
            is_woken = self.parkers[worker].1.wait(is_woken).unwrap();
        }
    }

    /// Only one thread may call it.
    fn push(&self) {
        self.pushed.store(self.pushed.load(Relaxed) + 1, Relaxed);
        self.wake(self.idle.notify(PRIORITY));
    }

    fn is_queued(&self) -> bool {
        self.pushed.load(Relaxed) > self.taken.load(Relaxed)
    }

    fn has_tasks(&self) -> bool {
        self.idle.marked().any(|_| self.is_queued())
    }

    fn pick(&self) -> bool {
        let pushed = self.idle.highest().map_or(0, |_| self.pushed.load(Relaxed));
        let take = |taken| (taken < pushed).then_some(taken + 1);
        self.taken.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    fn stop_search(&self) {
        self.wake(self.idle.stop_search(|| self.has_tasks()));
    }

    /// What the driver does until it has a task. That task then blocks the worker for good.
    fn take_one(&self, worker: usize, mut is_searching: bool) {
        loop {
            let found = self.pick();
            if is_searching {
                self.stop_search();
            }
            if found {
                return;
            }
            self.idle.start_sleep(worker);
            if self.has_tasks() {
                thread::yield_now();
            } else {
                self.sleep(worker);
            }
            is_searching = self.idle.stop_sleep(worker);
        }
    }
}

fn check(threads: &'static [fn(&Model)]) {
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = (threads.len() > 2).then_some(2);
    loom.check(move || {
        let model = Arc::new(Model::default());
        let start = |&body: &fn(&Model)| {
            let model = Arc::clone(&model);
            thread::spawn(move || body(&model))
        };
        let others: Vec<_> = threads[1..].iter().map(start).collect();
        threads[0](&model);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn a_task_reaches_a_worker_that_is_falling_asleep() {
    check(&[|model| model.take_one(0, false), Model::push]);
}

#[test]
fn a_searcher_that_blocks_has_woken_another_for_the_second_task() {
    check(&[
        |model| model.take_one(0, model.idle.try_start_search()),
        |model| model.take_one(1, false),
        |model| (0..2).for_each(|_| model.push()),
    ]);
}

#[test]
fn a_searcher_that_turns_to_a_pinned_task_hands_the_search_on() {
    check(&[
        |model| model.take_one(0, false),
        |model| {
            if model.idle.try_start_search() {
                model.stop_search();
            }
        },
        Model::push,
    ]);
}

#[test]
fn clearing_a_mark_hides_no_task() {
    check(&[
        |model| model.take_one(0, false),
        |model| model.wake(model.idle.unmark(PRIORITY, || model.is_queued())),
        Model::push,
    ]);
}
