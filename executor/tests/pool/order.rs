//! Priorities, and the order within one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;

use fred_executor::pool::{self, JoinHandle, Order};
use fred_executor::{current, yield_now};
use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt};

use crate::support::*;

const PRIORITIES: [u8; 8] = [128, 3, 255, 64, 0, 200, 63, 129];
const FALLING: [u8; 8] = [255, 200, 129, 128, 64, 63, 3, 0];

#[test]
fn tasks_from_outside_run_highest_first() {
    for order in ORDERS {
        let (pool, log) = (pool_in(order, 1), Log::default());
        let release = block_a_worker(&pool);
        let tasks = PRIORITIES.map(|priority| at(priority).spawn_on(log.later(priority), &pool));
        drop(release);
        tasks.into_iter().for_each(|task| task.join().unwrap());
        assert_eq!(log.entries(), FALLING);
    }
}

#[test]
fn a_free_worker_takes_the_highest_first_from_a_blocked_one() {
    for order in ORDERS {
        let (pool, log) = (pool_in(order, 2), Log::default());
        let (release, seen) = (block_a_worker(&pool), log.clone());
        pool.run(async move {
            for priority in PRIORITIES {
                at(priority).spawn(seen.later(priority));
            }
            drop(release);
            wait_until(|| seen.entries().len() == PRIORITIES.len());
        });
        assert_eq!(log.entries(), FALLING);
    }
}

#[test]
fn a_higher_task_on_another_worker_beats_a_workers_own() {
    let (pool, log) = (pool(2), Log::default());
    let ((holding, is_holding), (go, goes)) = (mpsc::channel(), mpsc::channel());
    let other_worker = block_a_worker(&pool);
    let low = log.later("low");
    pool.spawn(async move {
        at(1).spawn(low);
        holding.send(()).unwrap();
        goes.recv().unwrap()
    });
    is_holding.recv().unwrap();
    let seen = log.clone();
    let blocker = pool.spawn(async move {
        at(9).spawn(seen.later("high"));
        go.send(()).unwrap();
        wait_until(|| seen.entries().len() == 2);
    });
    drop(other_worker);
    blocker.join().unwrap();
    assert_eq!(log.entries(), ["high", "low"]);
}

#[test]
fn the_policy_orders_equals() {
    for (order, expected) in [(Order::Fifo, [1, 2, 3]), (Order::Lifo, [3, 2, 1])] {
        let log = Log::default();
        let children = [1, 2, 3].map(|child| log.later(child));
        pool_in(order, 1).run(async { join_all(children.map(pool::spawn)).await });
        assert_eq!(log.entries(), expected);
    }
}

#[test]
fn a_yield_goes_behind_equals_but_not_behind_lower_tasks() {
    for order in ORDERS {
        pool_in(order, 1).run(async {
            let (equal, lower) = (pool::spawn(async {}), at(1).spawn(async {}));
            yield_now().await;
            assert!(equal.is_finished() && !lower.is_finished());
        });
    }
}

#[test]
fn children_inherit_the_priority() {
    let grandchild = async { pool::spawn(async { current().priority() }).await };
    let (priority, _) = pool(2).run(async { at(7).spawn(grandchild).await });
    assert_eq!(priority.unwrap().unwrap(), 7);
}

#[test]
fn a_task_changes_its_own_priority() {
    pool(1).run(async {
        let lower = at(50).spawn(async {});
        current().set_priority(10);
        let child = pool::spawn(async { current().priority() });
        yield_now().await;
        assert!(lower.is_finished());
        assert_eq!((current().priority(), child.await.unwrap()), (10, 10));
    });
}

#[test]
fn a_queued_task_that_is_lowered_waits_its_new_turn() {
    let (log, tasks) = (
        Log::default(),
        Log::<Option<fred_executor::Task>>::default(),
    );
    let seen = log.clone();
    pool(1).run(async move {
        let (me, note) = (tasks.clone(), seen.later("lowered"));
        let lowered = pool::spawn(async move {
            me.push(Some(current()));
            yield_now().await;
            note.await;
        });
        yield_now().await;
        tasks.entries()[0].as_ref().unwrap().set_priority(1);
        at(2).spawn(seen.later("other"));
        lowered.await.unwrap();
    });
    assert_eq!(log.entries(), ["other", "lowered"]);
}

/// A worker that has just gone through long queues for one change is slow to do so for the next.
#[test]
fn a_lowered_task_waits_its_new_turn_beside_long_queues_and_other_changes() {
    let log = Log::default();
    let (note, other) = (log.later("lowered"), log.later("other"));
    pool(1).run(async move {
        (0..50_000).for_each(|_| drop(at(0).spawn(async {})));
        at(0).spawn(async {}).abort();
        let (tell, told) = mpsc::channel();
        let lowered = pool::spawn(async move {
            tell.send(current()).unwrap();
            yield_now().await;
            note.await;
        });
        yield_now().await;
        told.try_recv().unwrap().set_priority(1);
        at(2).spawn(other);
        lowered.await.unwrap();
    });
    assert_eq!(log.entries(), ["other", "lowered"]);
}

#[derive(Default)]
struct Census {
    live: AtomicUsize,
    peak: AtomicUsize,
}

fn tree(depth: u32, unordered: bool, census: Arc<Census>) -> JoinHandle<u32> {
    census
        .peak
        .fetch_max(census.live.fetch_add(1, SeqCst) + 1, SeqCst);
    pool::spawn(async move {
        let fan_out = if depth == 0 { 0 } else { 3 };
        let children = (0..fan_out).map(|_| tree(depth - 1, unordered, Arc::clone(&census)));
        let counts: Vec<_> = match unordered {
            true => FuturesUnordered::from_iter(children).collect().await,
            false => join_all(children).await,
        };
        census.live.fetch_sub(1, SeqCst);
        1 + counts.into_iter().map(Result::unwrap).sum::<u32>()
    })
}

#[test]
fn lifo_runs_trees_depth_first() {
    let peak = |order, workers, unordered| {
        let census = Arc::new(Census::default());
        let root = Arc::clone(&census);
        let main = async move { tree(9, unordered, root).await.unwrap() };
        assert_eq!(pool_in(order, workers).run(main).0, 29_524);
        census.peak.load(SeqCst)
    };
    assert!(peak(Order::Fifo, 1, false) > 19_000);
    for unordered in [false, true] {
        let (alone, shared) = (
            peak(Order::Lifo, 1, unordered),
            peak(Order::Lifo, 2, unordered),
        );
        assert!(
            alone <= 60 && shared <= 600,
            "{alone} and {shared} were alive"
        );
    }
}

#[test]
fn a_busy_worker_still_serves_the_outside() {
    for order in ORDERS {
        let pool = pool_in(order, 1);
        let (rounds, spun) = (Counter::default(), Counter::default());
        let (count, stop) = (rounds.clone(), spun.clone());
        let spinner = pool.spawn(async move {
            while stop.get() == 0 {
                pool::spawn(async {}).await.unwrap();
                count.add();
            }
        });
        wait_until(|| rounds.get() > 0);
        pool.spawn(async move { spun.add() });
        wait_until(|| spinner.is_finished());
    }
}
