//! Aborting tasks, and handles that outlive what they name.

use std::future::pending;
use std::thread;

use fred_executor::task::AbortHandle;
use fred_executor::{Executor, current, spawn, yield_now};
use futures::channel::oneshot;

use crate::support::{Counter, Log, PolicyKind, assert_cancelled, holding, outcome, spawn_sleeper};

under_every_policy!(
    a_task_aborted_before_it_starts_is_never_polled,
    abort_drops_the_future_from_the_run_loop_before_the_next_poll,
    abort_after_the_end_keeps_the_result,
    a_task_that_aborts_itself_ends_at_its_next_await,
    abort_on_drop_aborts_unless_it_was_awaited,
    a_long_chain_of_aborts_does_not_recurse,
    another_thread_aborts_a_task_of_a_sleeping_executor,
    stale_handles_touch_no_stranger_in_their_slot,
    stale_handles_touch_no_stranger_in_a_later_executor,
);

fn a_task_aborted_before_it_starts_is_never_polled(order: PolicyKind) {
    let log = Log::new();
    order.run(async {
        let handle = spawn(log.record("polled"));
        handle.abort();
        handle.abort();
        assert_cancelled(handle.await);
    });
    assert!(log.take().is_empty());
}

fn abort_drops_the_future_from_the_run_loop_before_the_next_poll(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let [first, last] = [(); 2].map(|()| executor.spawn(drops.parked()));
    executor.run_until_stalled().unwrap();
    executor.block_on(async {
        first.abort();
        assert_eq!(drops.get(), 0);
        yield_now().await;
        assert_eq!(drops.get(), 1);
        last.abort();
    });
    assert_eq!((drops.get(), executor.stats().live), (2, 0));
}

fn abort_after_the_end_keeps_the_result(order: PolicyKind) {
    let executor = order.executor();
    let handle = executor.spawn(async { 4 });
    let remote = handle.abort_handle();
    assert_eq!((remote.id(), remote.is_finished()), (handle.id(), false));
    executor.run_all().unwrap();
    assert!(remote.is_finished());
    handle.abort();
    remote.abort();
    assert_eq!(executor.block_on(handle).unwrap(), 4);
}

fn a_task_that_aborts_itself_ends_at_its_next_await(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    let (send, receive) = oneshot::channel::<AbortHandle>();
    let (before, after) = (log.record("before"), log.record("after"));
    let handle = executor.spawn(async {
        receive.await.unwrap().abort();
        before.await;
        yield_now().await;
        after.await;
    });
    send.send(handle.abort_handle()).unwrap();
    assert_cancelled(executor.block_on(handle));
    assert_eq!(log.take(), ["before"]);
}

fn abort_on_drop_aborts_unless_it_was_awaited(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    drop(executor.spawn(drops.parked()).abort_on_drop());
    let awaited = executor.spawn(async { 8 }).abort_on_drop();
    assert_eq!(executor.block_on(awaited).unwrap(), 8);
    assert_eq!((drops.get(), executor.stats().live), (1, 0));
}

fn a_long_chain_of_aborts_does_not_recurse(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let mut head = executor.spawn(drops.parked());
    for _ in 1..50_000 {
        head = executor.spawn(holding(head.abort_on_drop(), drops.parked()));
    }
    executor.run_until_stalled().unwrap();
    head.abort();
    executor.run_all().unwrap();
    assert_eq!(drops.get(), 50_000);
}

fn another_thread_aborts_a_task_of_a_sleeping_executor(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let handle = executor.spawn(drops.parked());
    executor.run_until_stalled().unwrap();
    let remote = handle.abort_handle();
    thread::scope(|scope| {
        scope.spawn(|| remote.abort());
        assert_cancelled(executor.block_on(handle));
    });
    assert_eq!(drops.get(), 1);
    assert!(thread::spawn(move || remote.is_finished()).join().unwrap());
}

/// Uses handles to a finished task of one executor while `later` fills an executor with strangers.
fn assert_strangers_untouched(
    order: PolicyKind,
    later: impl FnOnce(fred_executor::Executor) -> fred_executor::Executor,
) {
    let executor = order.executor();
    let handle = executor.spawn(async { current() });
    let abort = handle.abort_handle();
    let task = executor.block_on(handle).unwrap();

    let executor = later(executor);
    let (send, receive) = oneshot::channel::<()>();
    let stranger = executor.spawn(async {
        receive.await.unwrap();
        current().priority()
    });
    let (sleeper, _) = spawn_sleeper(&executor, &Counter::default());
    executor.spawn(pending::<()>());
    let misuse = || {
        abort.abort();
        task.set_priority(1);
        assert!(abort.is_finished());
    };
    misuse();
    executor.block_on(async { misuse() });
    thread::scope(|scope| drop(scope.spawn(misuse)));
    send.send(()).unwrap();
    executor.run_until_stalled().unwrap();
    assert_eq!(outcome(stranger).unwrap(), 128);
    assert!(!sleeper.is_finished());
    assert_eq!(executor.stats().live, 2);
}

fn stale_handles_touch_no_stranger_in_their_slot(order: PolicyKind) {
    assert_strangers_untouched(order, |same| same);
}

fn stale_handles_touch_no_stranger_in_a_later_executor(order: PolicyKind) {
    assert_strangers_untouched(order, |old| {
        drop(old);
        order.executor()
    });
}

#[test]
fn a_task_may_be_aborted_any_number_of_times() {
    let executor = Executor::new();
    let task = executor.spawn(pending::<()>());
    (0..1000).for_each(|_| task.abort());
    assert_cancelled(executor.block_on(task));
}

#[test]
fn each_of_many_abort_handles_tells_of_its_own_task() {
    let executor = Executor::new();
    let handles = Vec::from_iter((0..100).map(|_| executor.spawn(pending::<()>()).abort_handle()));
    for (aborted, handle) in handles.iter().enumerate() {
        handle.abort();
        executor.run_until_stalled().unwrap();
        for (index, handle) in handles.iter().enumerate() {
            assert_eq!(handle.is_finished(), index <= aborted);
        }
    }
}
