//! Lanes: several workloads on one executor, each under its own policy.

use std::future::pending;
use std::rc::Rc;

use fred_executor::policy::{Fifo, Lifo, Priority};
use fred_executor::{Executor, Lane, WaitQueue, run, spawn, stats, task, yield_now};

use super::trees::fib;
use crate::support::{Counter, Log, PolicyKind, outcome, own_waker, park, until};

under_every_policy!(
    descendants_follow_their_lanes_policy,
    busy_lanes_share_the_thread,
    a_lanes_tasks_outlive_the_lane_value,
    tick_polls_each_ready_task_of_each_lane_once,
);

#[test]
fn fib_30_in_a_lifo_lane_stays_small_while_the_fifo_lane_gets_turns() {
    run(async {
        let tree = Lane::new(Lifo).spawn(fib(30, false));
        let neighbour = spawn(async move {
            let mut longest_wait = 0;
            while !tree.is_finished() {
                let before = stats().polls;
                yield_now().await;
                longest_wait = longest_wait.max(stats().polls - before);
            }
            (tree.await.unwrap(), longest_wait)
        });
        let (result, longest_wait) = neighbour.await.unwrap();
        assert_eq!(result, 832_040);
        assert!(longest_wait <= 1_024, "waited {longest_wait} polls");
        assert!(stats().peak_live < 100, "{:?}", stats());
    });
}

/// The order in which three grandchildren run.
async fn grandchildren() -> Vec<u8> {
    let parent = spawn(async {
        let log = Log::new();
        for child in [1, 2, 3].map(|index| spawn(log.record(index))) {
            child.await.unwrap();
        }
        log.take()
    });
    parent.await.unwrap()
}

fn descendants_follow_their_lanes_policy(order: PolicyKind) {
    order.run(async {
        let stack = Lane::new(Lifo).spawn(async {
            let nested = Lane::new(Fifo).spawn(grandchildren());
            (nested.await.unwrap(), grandchildren().await)
        });
        assert_eq!(stack.await.unwrap(), (vec![1, 2, 3], vec![3, 2, 1]));
    });
}

fn busy_lanes_share_the_thread(order: PolicyKind) {
    let turns: [Counter; 3] = Default::default();
    order.run(async {
        for (counter, tasks) in turns.iter().zip([1, 10, 1_000]) {
            let lane = Lane::new(order.policy());
            for _ in 0..tasks {
                lane.spawn(counter.spin());
            }
        }
        until(|| turns[0].get() > 5_000).await;
    });
    let turns = turns.map(|counter| counter.get());
    assert!(
        turns.iter().all(|count| count.abs_diff(turns[0]) <= 61),
        "{turns:?}"
    );
}

fn a_lanes_tasks_outlive_the_lane_value(order: PolicyKind) {
    order.run(async {
        let (send, receive) = futures::channel::oneshot::channel::<()>();
        let survivor = Lane::new(Lifo).spawn(async {
            receive.await.unwrap();
            grandchildren().await
        });
        for _ in 0..1_000 {
            Lane::new(order.policy()).spawn(yield_now()).await.unwrap();
        }
        send.send(()).unwrap();
        assert_eq!(survivor.await.unwrap(), [3, 2, 1]);
    });
}

fn tick_polls_each_ready_task_of_each_lane_once(order: PolicyKind) {
    let (executor, turns) = (order.executor(), Counter::default());
    let _entered = executor.enter();
    let lane = Lane::new(order.policy());
    for _ in 0..100 {
        spawn(turns.spin());
        lane.spawn(turns.spin());
        Lane::new(Lifo).spawn(turns.spin());
    }
    for ticks in 1..=3 {
        executor.tick().unwrap();
        assert_eq!(turns.get(), 300 * ticks);
    }
}

#[test]
fn a_task_woken_from_another_lane_returns_to_its_own() {
    let (log, wakers) = (Log::new(), Log::new());
    run(async {
        let lane = Lane::new(Lifo);
        let sleepers = [1, 2, 3].map(|index| {
            let (record, wakers) = (log.record(index), wakers.clone());
            lane.spawn(async move {
                wakers.push(own_waker().await);
                park().await;
                record.await;
            })
        });
        lane.spawn(yield_now()).await.unwrap();
        wakers.take().into_iter().for_each(std::task::Waker::wake);
        until(|| sleepers.iter().all(|task| task.is_finished())).await;
    });
    // They parked, and were woken, as 3, 2, 1. The default lane would have kept that order.
    assert_eq!(log.take(), [1, 2, 3]);
}

#[test]
fn a_high_priority_task_does_not_starve_another_lane() {
    Executor::builder().policy(Priority).build().run(async {
        let low = Lane::new(Fifo).spawn(async {});
        let high = task::Builder::new().priority(255);
        high.spawn(async move { until(|| low.is_finished()).await })
            .await
            .unwrap();
    });
}

#[test]
fn a_lanes_policy_changes_apart_from_the_default_lanes() {
    run(async {
        let lane = Lane::new(Fifo);
        lane.set_policy(Lifo);
        assert_eq!(lane.spawn(grandchildren()).await.unwrap(), [3, 2, 1]);
        assert_eq!(grandchildren().await, [1, 2, 3]);
        let queued = lane.spawn(grandchildren());
        lane.set_policy(Fifo);
        fred_executor::set_policy(Lifo);
        assert_eq!(queued.await.unwrap(), [1, 2, 3]);
        assert_eq!(grandchildren().await, [3, 2, 1]);
    });
}

#[test]
fn skip_first_yield_holds_in_its_own_lane_only() {
    run(async {
        let polls_spent_yielding = || async {
            let before = stats().polls;
            yield_now().await;
            stats().polls - before
        };
        let lane = Lane::new(Lifo.skip_first_yield());
        assert_eq!(lane.spawn(polls_spent_yielding()).await.unwrap(), 0);
        assert_eq!(spawn(polls_spent_yielding()).await.unwrap(), 1);
    });
}

#[test]
fn max_tasks_counts_every_lane() {
    Executor::builder().max_tasks(1).build().run(async {
        spawn(pending::<()>());
        let refused = Lane::new(Lifo).try_spawn(async { 5 }).unwrap_err();
        assert_eq!(refused.into_future().await, 5);
    });
}

#[test]
fn tasks_that_wake_each_other_let_a_new_one_start_under_max_in_flight() {
    let (executor, turns) = (Executor::new(), Counter::default());
    let (_entered, lane) = (executor.enter(), Lane::new(Fifo).max_in_flight(4));
    let queue = Rc::new(WaitQueue::new());
    let newcomer = Log::new();
    for _ in 0..2 {
        let (queue, turns, newcomer) = (queue.clone(), turns.clone(), newcomer.clone());
        lane.spawn(async move {
            while turns.get() < 1000 {
                turns.bump();
                if turns.get() == 10 {
                    let turns = turns.clone();
                    newcomer.push(spawn(async move { turns.get() }));
                }
                queue.wake_one();
                queue.wait().await;
            }
        });
    }
    executor.run_until_stalled().unwrap();
    let started_at = outcome(newcomer.take().remove(0)).unwrap();
    assert!(started_at <= 10 + 61, "it started at turn {started_at}");
}
