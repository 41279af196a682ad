//! `run`, `block_on`, `run_all`, `stop`, `enter` and `stats`.

use std::future::pending;

use fred_executor::{Executor, RunError, run, spawn, stats, stop, try_current, yield_now};

use crate::support::{Counter, Log, PolicyKind, assert_cancelled, assert_says, outcome, panic_of};

under_every_policy!(
    run_drops_the_other_tasks_when_main_ends,
    block_on_borrows_and_keeps_the_other_tasks,
    block_on_returns_beside_an_endless_yielder,
    run_all_waits_for_detached_descendants,
    stop_ends_the_run_and_keeps_the_tasks,
    stop_ends_a_block_on_from_a_task_or_from_the_root,
    another_executor_runs_inside_a_task,
    stats_count_tasks_and_polls,
);

fn run_drops_the_other_tasks_when_main_ends(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let before = executor.spawn(drops.parked());
    let [unstarted] = executor.run(async {
        spawn(drops.parked());
        yield_now().await;
        [spawn(drops.parked())]
    });
    assert_eq!((drops.get(), executor.stats().live), (3, 0));
    assert_cancelled(outcome(before));
    assert_cancelled(outcome(unstarted));
    assert_eq!(executor.run(async { spawn(async { 1 }).await }).unwrap(), 1);
}

fn block_on_borrows_and_keeps_the_other_tasks(order: PolicyKind) {
    let executor = order.executor();
    let (send, receive) = futures::channel::oneshot::channel();
    let waiting = executor.spawn(receive);
    let mut words = vec!["first"];
    let last = executor.block_on(async {
        yield_now().await;
        words.push("second");
        &words[1]
    });
    assert_eq!((*last, executor.stats().live), ("second", 1));
    send.send(5).unwrap();
    assert_eq!(executor.block_on(waiting).unwrap(), Ok(5));
}

fn block_on_returns_beside_an_endless_yielder(order: PolicyKind) {
    let executor = order.executor();
    executor.spawn(Counter::default().spin());
    assert_eq!(executor.block_on(executor.spawn(async { 3 })).unwrap(), 3);
    assert_eq!(executor.stats().live, 1);
}

fn run_all_waits_for_detached_descendants(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    executor.run_all().unwrap();
    let grandchild = log.record("ran");
    executor.spawn(async {
        spawn(async {
            yield_now().await;
            spawn(grandchild);
        });
    });
    executor.run_all().unwrap();
    assert_eq!((log.take(), executor.stats().live), (vec!["ran"], 0));
}

fn stop_ends_the_run_and_keeps_the_tasks(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    let child = log.record("child");
    executor.spawn(async {
        spawn(child);
        stop();
    });
    assert!(matches!(executor.run_all(), Err(RunError::Stopped)));
    assert!(log.take().is_empty());
    executor.run_all().unwrap();
    assert_eq!(log.take(), ["child"]);
}

fn stop_ends_a_block_on_from_a_task_or_from_the_root(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    executor.spawn(async { stop() });
    let ended = executor.try_block_on(drops.parked());
    assert!(matches!(ended, Err(RunError::Stopped)));
    assert_eq!(drops.get(), 1);

    let stopping = || async {
        stop();
        pending::<()>().await
    };
    assert!(matches!(
        executor.try_run(stopping()),
        Err(RunError::Stopped)
    ));
    assert_says(panic_of(|| executor.block_on(stopping())).text, &["stop"]);
    assert_eq!(executor.block_on(async { 1 }), 1);
}

fn another_executor_runs_inside_a_task(order: PolicyKind) {
    order.run(async {
        let outer = fred_executor::current().id();
        let (send, receive) = futures::channel::oneshot::channel();
        let sibling = spawn(receive);
        yield_now().await;
        let inner = order.run(async {
            send.send("from inside").unwrap();
            spawn(async { 2 }).await.unwrap()
        });
        assert_eq!((inner, fred_executor::current().id()), (2, outer));
        assert_eq!(sibling.await.unwrap(), Ok("from inside"));
        assert_eq!(stats().spawned, 1);
    });
}

fn stats_count_tasks_and_polls(order: PolicyKind) {
    let executor = order.executor();
    let figures = || {
        let stats = executor.stats();
        (stats.live, stats.peak_live, stats.spawned, stats.polls)
    };
    assert_eq!(figures(), (0, 0, 0, 0));
    let _unjoined = executor.spawn(yield_now());
    executor.spawn(async {});
    executor.spawn(pending::<()>());
    assert_eq!(figures(), (3, 3, 3, 0));
    executor.run_until_stalled().unwrap();
    assert_eq!(figures(), (1, 3, 3, 4));
}

#[test]
fn the_free_run_uses_a_default_executor() {
    let (log, drops) = (Log::new(), Counter::default());
    run(async {
        spawn(drops.parked());
        spawn(log.record(1));
        spawn(log.record(2)).await.unwrap();
    });
    assert_eq!((log.take(), drops.get()), (vec![1, 2], 1));
}

#[test]
fn enter_lends_the_free_functions_to_the_host_and_nests() {
    let (outer, inner) = (Executor::new(), Executor::new());
    let _entered = outer.enter();
    assert!(try_current().is_none());
    {
        let _entered = inner.enter();
        spawn(async {});
    }
    spawn(async {});
    let handle = spawn(async { 9 });
    assert_eq!((stats().live, inner.stats().live), (2, 1));
    assert_eq!(outer.block_on(handle).unwrap(), 9);
}

#[test]
fn enter_guards_dropped_out_of_order_panic_and_leave_the_executors_usable() {
    let (first, second) = (Executor::new(), Executor::new());
    let (outer, inner) = (first.enter(), second.enter());
    let misuse = panic_of(|| {
        let _dropped_while_unwinding = inner;
        drop(outer);
    });
    assert_says(misuse.text, &["out of order", "newest first"]);
    assert_says(panic_of(|| spawn(async {})).text, &["executor"]);
    for executor in [first, second] {
        assert_eq!(executor.run(async { spawn(async { 1 }).await }).unwrap(), 1);
        assert_eq!(executor.stats().spawned, 1);
    }
}
