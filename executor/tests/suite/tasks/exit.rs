//! `exit`: ending the current task from any depth.

use std::pin::pin;
use std::thread;

use fred_executor::{exit, spawn, yield_now};
use futures::FutureExt;
use futures::stream::{FuturesUnordered, StreamExt};

use crate::support::{Counter, Log, PolicyKind, assert_says, on_drop, panic_of, until};

under_every_policy!(
    exit_drops_the_locals_of_every_frame_without_unwinding,
    the_first_exit_beats_later_ones_and_a_return,
    exit_works_beneath_a_combinator_with_its_own_wakers,
    a_mismatched_type_fails_that_task_alone,
    a_detached_task_drops_its_exit_value,
    a_panic_after_an_exit_in_the_same_poll_is_not_lost,
    the_main_task_of_run_exits,
    exit_ends_only_the_task_of_an_inner_executor,
);

/// `exit` with a return type, so that the code after it compiles without a warning.
async fn leave<T: 'static>(value: T) -> T {
    exit(value).await
}

fn exit_drops_the_locals_of_every_frame_without_unwinding(order: PolicyKind) {
    async fn descend(depth: u8, log: Log<(u8, bool)>) -> &'static str {
        let _local = on_drop(|| log.push((depth, thread::panicking())));
        if depth == 0 {
            exit("exited").await;
        }
        Box::pin(descend(depth - 1, log.clone())).await;
        "returned"
    }
    let log = Log::new();
    order.run(async {
        assert_eq!(spawn(descend(2, log.clone())).await.unwrap(), "exited");
        assert_eq!(log.take(), [(0, false), (1, false), (2, false)]);
    });
}

fn the_first_exit_beats_later_ones_and_a_return(order: PolicyKind) {
    let drops = Counter::default();
    let [first, second, returned] = [1, 2, 3].map(|n| (n, drops.guard()));
    order.run(async {
        let handle = spawn(async {
            assert!(leave(first).now_or_never().is_none());
            assert!(leave(second).now_or_never().is_none());
            returned
        });
        let result = handle.await.unwrap();
        assert_eq!((result.0, drops.get()), (1, 2));
    });
}

fn exit_works_beneath_a_combinator_with_its_own_wakers(order: PolicyKind) {
    let result = order.run(async {
        spawn(async {
            let mut branches = FuturesUnordered::from_iter([leave(5_u8)]);
            branches.next().await;
            0_u8
        })
        .await
    });
    assert_eq!(result.unwrap(), 5);
}

fn a_mismatched_type_fails_that_task_alone(order: PolicyKind) {
    order.run(async {
        let wrong = spawn(async {
            leave(0).await;
            1_u64
        });
        let right = spawn(leave(2_u64));
        let error = wrong.await.unwrap_err();
        assert!(error.is_panic());
        assert_says(error, &["exit", "i32", "u64"]);
        assert_eq!(right.await.unwrap(), 2);
    });
}

fn a_detached_task_drops_its_exit_value(order: PolicyKind) {
    let drops = Counter::default();
    order.run(async {
        spawn(leave(drops.guard()));
        until(|| fred_executor::stats().live == 0).await;
        assert_eq!(drops.get(), 1);
    });
}

fn a_panic_after_an_exit_in_the_same_poll_is_not_lost(order: PolicyKind) {
    order.run(async {
        let handle = spawn(async {
            let exited = futures::poll!(pin!(leave(1_u8)));
            assert!(exited.is_ready(), "boom");
            0_u8
        });
        assert_says(handle.await.unwrap_err(), &["boom"]);
        assert_eq!(spawn(async { 2_u8 }).await.unwrap(), 2);
    });
}

fn the_main_task_of_run_exits(order: PolicyKind) {
    let drops = Counter::default();
    let result = order.run(async {
        spawn(drops.parked());
        yield_now().await;
        leave(String::from("early")).await;
        String::from("late")
    });
    assert_eq!((result.as_str(), drops.get()), ("early", 1));

    let mismatch = panic_of(|| order.run(leave(0_i32).map(|_| 0_u64)));
    assert_says(mismatch.text, &["i32", "u64"]);
}

fn exit_ends_only_the_task_of_an_inner_executor(order: PolicyKind) {
    let result = order.run(async move {
        spawn(async move {
            let inner = order.run(leave(1_u8));
            assert!(leave(inner + 1).now_or_never().is_none());
            // The exit that is now pending belongs to this task, not to the next inner one.
            assert_eq!(order.run(async { spawn(async { 7_u8 }).await }).unwrap(), 7);
            0_u8
        })
        .await
    });
    assert_eq!(result.unwrap(), 2);
}

#[test]
fn exit_in_the_root_of_block_on_points_to_run() {
    let executor = fred_executor::Executor::new();
    let panic = panic_of(|| executor.block_on(leave(1)));
    assert_says(panic.text, &["exit", "block_on", "run"]);
}

#[test]
fn exit_outside_a_task_panics() {
    assert_says(panic_of(|| leave(1).now_or_never()).text, &["exit", "task"]);
}
