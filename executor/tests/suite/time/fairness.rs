//! Timers beside tasks that never wait. Lateness is counted in polls, not in time.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use fred_executor::time::{Duration, Instant, interval, sleep_until};
use fred_executor::{Lane, policy, spawn, yield_now};

use crate::support::ms;
use crate::support::{Counter, PolicyKind};

under_every_policy!(
    a_sleeper_is_served_beside_quick_polls,
    a_sleeper_is_served_beside_slow_polls,
    a_sleeper_is_served_when_quick_polls_turn_slow,
);

/// The documented bound on firing.
const TURN: usize = 61;

/// How many polls of an endless task start between a sleeper's deadline and its next poll. Each
/// poll takes as long as `stall` says, given the time that is left.
fn polls_overdue(order: PolicyKind, stall: fn(Duration) -> Duration) -> usize {
    order.run(async move {
        let (deadline, overdue) = (Instant::now() + ms(20), Counter::default());
        let count = overdue.clone();
        spawn(async move {
            loop {
                let left = deadline - Instant::now();
                if left.is_zero() {
                    count.bump();
                }
                thread::sleep(stall(left));
                yield_now().await;
            }
        });
        sleep_until(deadline).await;
        overdue.get()
    })
}

/// How many more polls the policy may put ahead of a task that is ready.
fn queueing(order: PolicyKind) -> usize {
    if order == PolicyKind::Random { 30 } else { 1 }
}

fn a_sleeper_is_served_beside_quick_polls(order: PolicyKind) {
    let polls = polls_overdue(order, |_| Duration::ZERO);
    assert!(polls <= TURN + queueing(order), "{polls} polls");
}

fn a_sleeper_is_served_beside_slow_polls(order: PolicyKind) {
    let polls = polls_overdue(order, |_| ms(1));
    assert!(polls <= 1 + queueing(order), "{polls} polls");
}

fn a_sleeper_is_served_when_quick_polls_turn_slow(order: PolicyKind) {
    let polls = polls_overdue(order, |left| ms(left.is_zero().into()));
    assert!(polls <= TURN + queueing(order), "{polls} polls");
}

/// A binary tree too large to finish, which counts its nodes that start after `due`.
async fn tree(depth: u32, due: Rc<Cell<Option<Instant>>>, overdue: Counter) {
    let Some(deadline) = due.get().filter(|_| depth > 0) else {
        return;
    };
    if Instant::now() >= deadline {
        overdue.bump();
    }
    assert!(overdue.get() < 10_000, "the interval is starved");
    for child in [(); 2].map(|()| spawn(tree(depth - 1, due.clone(), overdue.clone()))) {
        child.await.unwrap();
    }
}

#[test]
fn an_interval_keeps_ticking_beside_a_depth_first_tree() {
    for (order, in_lane) in [
        (PolicyKind::Lifo, false),
        (PolicyKind::DepthFirst, false),
        (PolicyKind::Fifo, true),
    ] {
        order.run(async move {
            let mut ticks = interval(ms(10));
            let due = Rc::new(Cell::new(Some(ticks.tick().await + ms(10))));
            let overdue = Counter::default();
            let root = tree(60, due.clone(), overdue.clone());
            let root = match in_lane {
                true => Lane::new(policy::Lifo).spawn(root),
                false => spawn(root),
            };
            for _ in 0..10 {
                let before = overdue.get();
                due.set(Some(ticks.tick().await + ms(10)));
                // A turn to fire, and a turn to get past the stack.
                assert!(overdue.get() - before <= 2 * TURN, "{order:?}");
            }
            assert!(!root.is_finished());
            due.set(None);
            root.await.unwrap();
        });
    }
}

#[test]
fn a_due_timer_fires_right_after_a_poll_that_spends_its_budget() {
    for warm_up in [1000, 1015, 1030] {
        fred_executor::run(async move {
            fred_executor::spawn(fred_executor::time::sleep(crate::support::HOUR));
            for _ in 0..warm_up {
                fred_executor::yield_now().await;
            }
            let mut timer = fred_executor::time::sleep(crate::support::ms(20));
            let wakes = crate::support::Wakes::new();
            if wakes.poll(&mut timer).is_pending() {
                while !timer.is_elapsed() {}
                for _ in 0..=128 {
                    fred_executor::task::coop::consume_budget().await;
                }
                assert_eq!(wakes.count(), 1);
            }
        });
    }
}
