//! No task starves beside its equals, whatever happens at other priorities.

use std::sync::mpsc;

use fred_executor::pool::{self, Order};
use fred_executor::yield_now;
use futures::channel::oneshot;

use crate::support::*;

#[test]
fn tasks_that_hand_steps_upward_let_in_their_equals_from_outside() {
    for (order, workers) in [(Order::Fifo, 1), (Order::Lifo, 1), (Order::Fifo, 3)] {
        let pool = pool_in(order, workers);
        let (wake, woken) = oneshot::channel::<()>();
        let waiter = pool.spawn(woken);
        let start = async { (0..16).for_each(|_| drop(pool::spawn(hand_steps_to(200)))) };
        pool.spawn(start).join().unwrap();
        let newcomer = pool.spawn(async {});
        wake.send(()).unwrap();
        wait_until(|| newcomer.is_finished() && waiter.is_finished());
    }
}

#[test]
fn the_queue_behind_a_stack_is_served_within_a_turn_of_its_own_priority() {
    pool_in(Order::Lifo, 1).run(async {
        let steps = Counter::default();
        let count = steps.clone();
        pool::spawn(async move {
            while count.get() < 10_000 {
                at(200).spawn(async {}).await.unwrap();
                count.add();
            }
        });
        for round in 1..=5 {
            yield_now().await;
            assert!(steps.get() <= round * 61);
        }
    });
}

#[test]
fn they_take_over_the_tasks_of_a_blocked_worker() {
    for order in ORDERS {
        let pool = pool_in(order, 2);
        for _ in 0..16 {
            pool.spawn(hand_steps_to(200));
        }
        pool.run(async {
            let child = pool::spawn(async {});
            wait_until(|| child.is_finished());
        });
    }
}

#[test]
fn they_take_over_the_tasks_of_a_worker_that_is_busy_with_a_higher_priority() {
    let (pool, (tell, told)) = (pool(2), mpsc::channel());
    for _ in 0..8 {
        pool.spawn(spin());
    }
    let hog = async move {
        tell.send(at(128).spawn(async {})).unwrap();
        spin().await
    };
    at(200).spawn_on(hog, &pool);
    let stranded = told.recv().unwrap();
    wait_until(|| stranded.is_finished());
}

#[test]
fn moving_tasks_between_queues_does_not_bury_those_of_a_blocked_worker() {
    let pool = crate::support::pool_in(fred_executor::pool::Order::Lifo, 2);
    pool.spawn(hand_steps_to(129));
    let other = pool
        .spawn(async { fred_executor::current() })
        .join()
        .unwrap();
    let blocker = pool.spawn(async move {
        let (done, is_done) = std::sync::mpsc::channel();
        fred_executor::pool::spawn(async move { done.send(()) });
        (0..200).for_each(|priority| other.set_priority(priority));
        is_done.recv_timeout(crate::support::PATIENCE)
    });
    blocker.join().unwrap().unwrap();
}

#[test]
fn a_worker_with_a_long_queue_takes_over_the_tasks_of_a_blocked_one() {
    let (pool, polls) = (pool(2), Counter::default());
    let other = block_a_worker(&pool);
    let (start, started) = mpsc::channel();
    let count = polls.clone();
    let blocker = async move {
        drop(other);
        started.recv().unwrap();
        let seen = count.clone();
        let child = pool::spawn(async move { seen.get() });
        let spawned_at = count.get();
        wait_until(|| child.is_finished());
        child.await.unwrap().saturating_sub(spawned_at)
    };
    let blocker = pool.spawn(blocker);
    pool.spawn(async move {
        for _ in 0..10_000 {
            let polls = polls.clone();
            pool::spawn(async move {
                loop {
                    polls.add();
                    yield_now().await;
                }
            });
        }
        start.send(()).unwrap();
    });
    assert!(blocker.join().unwrap() <= 3 * 61 * 61);
}
