//! The budget, which keeps a loop of always-ready operations from holding the thread.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use fred_executor::task::coop::{consume_budget, cooperative, has_budget_remaining, poll_proceed};
use fred_executor::task::{JoinSet, unconstrained};
use fred_executor::{Executor, run, spawn, yield_now};
use futures::FutureExt;

use crate::support::{Counter, PolicyKind, boom, panic_of, until};

const BUDGET: usize = 128;

under_every_policy!(
    each_poll_gets_a_fresh_budget,
    an_endless_spender_lets_the_others_run,
    joins_spend_nothing,
);

/// Spends until refused, and returns how much it got, up to `limit`.
fn spend(limit: usize) -> usize {
    (0..limit)
        .take_while(|_| consume_budget().now_or_never().is_some())
        .count()
}

async fn spend_for_ever(spent: Counter) {
    loop {
        consume_budget().await;
        spent.bump();
    }
}

fn each_poll_gets_a_fresh_budget(order: PolicyKind) {
    let (executor, spent) = (order.executor(), Counter::default());
    executor.spawn(spend_for_ever(spent.clone()));
    executor.spawn(spend_for_ever(spent.clone()));
    for polls in 1..=6 {
        executor.run_for(std::time::Duration::ZERO).unwrap();
        assert_eq!(spent.get(), polls * BUDGET);
    }
}

fn an_endless_spender_lets_the_others_run(order: PolicyKind) {
    let spent = Counter::default();
    let executor = Executor::builder()
        .policy(order.policy().skip_first_yield())
        .build();
    executor.run(async {
        spawn(spend_for_ever(spent.clone()));
        until(|| spent.get() > 3 * BUDGET).await;
        let other = spawn(async {});
        while !other.is_finished() {
            consume_budget().await;
        }
    });
}

fn joins_spend_nothing(order: PolicyKind) {
    order.run(async {
        let mut set = JoinSet::new();
        let handles = Vec::from_iter((0..2 * BUDGET).map(|_| {
            set.spawn(async {});
            spawn(async {})
        }));
        until(|| fred_executor::stats().live == 0).await;
        for handle in handles {
            handle.now_or_never().unwrap().unwrap();
            set.join_next().now_or_never().unwrap().unwrap().unwrap();
        }
        assert_eq!(spend(1_000), BUDGET);
    });
}

#[test]
fn an_operation_that_makes_no_progress_gets_its_unit_back() {
    run(poll_fn(|cx| {
        for _ in 0..1_000 {
            assert!(poll_proceed(cx).is_ready());
        }
        for _ in 0..BUDGET {
            assert!(has_budget_remaining());
            let Poll::Ready(unit) = poll_proceed(cx) else {
                panic!("refused early")
            };
            unit.made_progress();
        }
        assert!(!has_budget_remaining() && poll_proceed(cx).is_pending());
        Poll::Ready(())
    }));
}

#[test]
fn it_is_unlimited_outside_our_polls() {
    let executor = Executor::new();
    assert_eq!(executor.block_on(async { spend(1_000) }), BUDGET);
    panic_of(|| executor.block_on(async { spend(1_000) }.then(|_| boom())));
    let _entered = executor.enter();
    assert_eq!(spend(1_000), 1_000);
    assert!(poll_proceed(&mut Context::from_waker(Waker::noop())).is_ready());
}

#[test]
fn unconstrained_lifts_it_for_one_future_only() {
    run(async {
        assert_eq!(spend(100), 100);
        assert_eq!(unconstrained(async { spend(1_000) }).await, 1_000);
        panic_of(|| unconstrained(boom()).now_or_never());
        assert_eq!(spend(1_000), BUDGET - 100);
        let child = unconstrained(async {
            yield_now().await;
            spawn(async { spend(1_000) }).await
        });
        assert_eq!(child.await.unwrap(), BUDGET);
    });
}

#[test]
fn an_inner_executor_leaves_the_outer_tasks_budget_alone() {
    run(async {
        spend(100);
        assert_eq!(run(async { spend(1_000) }), BUDGET);
        assert_eq!(spend(1_000), BUDGET - 100);
    });
}

#[test]
fn a_cooperative_future_spends_a_unit_only_when_it_completes() {
    run(async {
        assert_eq!(
            cooperative(std::future::pending::<()>()).now_or_never(),
            None
        );
        assert_eq!(cooperative(async { 7 }).await, 7);
        assert_eq!(spend(BUDGET), BUDGET - 1);
        let refused = cooperative(async { panic!("it was polled with no budget") });
        assert!(refused.now_or_never().is_none());
    });
}

#[test]
fn a_cooperative_future_around_one_of_ours_completes_on_the_last_unit() {
    run(async {
        spend(BUDGET - 1);
        cooperative(consume_budget()).await;
    });
}
