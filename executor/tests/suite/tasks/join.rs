//! `JoinHandle` and `JoinError`.

use std::future::ready;
use std::task::Poll;

use fred_executor::{Executor, spawn, task, yield_now};
use futures::channel::oneshot;

use crate::support::{
    Counter, Log, PolicyKind, Wakes, assert_cancelled, assert_says, boom, outcome, panic_of, park,
    text_of,
};

under_every_policy!(
    dropping_a_handle_detaches,
    a_result_is_dropped_once_whoever_ends_up_with_it,
    a_future_is_dropped_when_it_ends_not_when_it_is_joined,
    a_handle_outlives_its_executor,
    a_handle_is_awaited_under_another_executor,
    the_newest_waker_of_a_handle_is_woken_once,
    a_handle_moves_from_one_waiting_task_to_another,
);

fn dropping_a_handle_detaches(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    drop(executor.spawn(log.record("ran")));
    executor.run_all().unwrap();
    assert_eq!(log.take(), ["ran"]);
}

fn a_result_is_dropped_once_whoever_ends_up_with_it(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let [detached, unread, read] = [(); 3].map(|()| executor.spawn(ready(drops.guard())));
    drop(detached);
    assert!(!unread.is_finished());
    executor.run_all().unwrap();
    assert!(unread.is_finished());
    assert_eq!(drops.get(), 1);
    drop(unread);
    let result = outcome(read).unwrap();
    drop(executor);
    assert_eq!(drops.get(), 2);
    drop(result);
    assert_eq!(drops.get(), 3);
}

fn a_future_is_dropped_when_it_ends_not_when_it_is_joined(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let _unjoined = executor.spawn(crate::support::holding(drops.guard(), async {}));
    executor.run_all().unwrap();
    assert_eq!(drops.get(), 1);
}

fn a_handle_outlives_its_executor(order: PolicyKind) {
    let executor = order.executor();
    let finished = executor.spawn(async { String::from("kept") });
    let mut waiting = executor.spawn(park());
    executor.run_until_stalled().unwrap();
    let (id, wakes) = (waiting.id(), Wakes::new());
    assert!(wakes.poll(&mut waiting).is_pending());
    drop(executor);

    assert_eq!((wakes.count(), waiting.id()), (1, id));
    assert!(waiting.is_finished());
    finished.abort();
    assert_eq!(order.run(finished).unwrap(), "kept");
    assert_cancelled(order.run(waiting));
}

fn a_handle_is_awaited_under_another_executor(order: PolicyKind) {
    let (home, away) = (order.executor(), order.executor());
    let worker = home.spawn(async { 5 });
    let joiner = away.spawn(async { worker.await.unwrap() + 1 });
    away.run_until_stalled().unwrap();
    assert!(!joiner.is_finished());
    home.run_all().unwrap();
    assert_eq!(away.block_on(joiner).unwrap(), 6);
}

fn the_newest_waker_of_a_handle_is_woken_once(order: PolicyKind) {
    let executor = order.executor();
    let mut handle = executor.spawn(async { 1 });
    let (old, new) = (Wakes::new(), Wakes::new());
    for wakes in [&old, &new, &new] {
        assert!(wakes.poll(&mut handle).is_pending());
    }
    executor.run_all().unwrap();
    assert_eq!((old.count(), new.count()), (0, 1));
    assert!(matches!(new.poll(&mut handle), Poll::Ready(Ok(1))));
    assert_eq!(std::sync::Arc::strong_count(&old), 1);
}

fn a_handle_moves_from_one_waiting_task_to_another(order: PolicyKind) {
    let executor = order.executor();
    let (send, receive) = oneshot::channel();
    let mut handle = executor.spawn(receive);
    assert!(Wakes::new().poll(&mut handle).is_pending());
    let first = executor.spawn(async {
        assert!(futures::poll!(&mut handle).is_pending());
        spawn(handle);
        park().await;
    });
    executor.run_until_stalled().unwrap();
    send.send(()).unwrap();
    executor.run_until_stalled().unwrap();
    assert!(!first.is_finished(), "the old waiter was woken");
    assert_eq!(executor.stats().live, 1);
}

#[test]
fn an_error_names_the_task_its_spawn_line_and_the_panic() {
    fred_executor::run(async {
        let named = task::Builder::new().name("parser");
        let (handle, line) = (named.spawn(boom()), line!());
        let error = handle.await.unwrap_err();
        assert_says(&error, &["parser", &format!("join.rs:{line}"), "boom"]);
        assert!(error.is_panic() && !error.is_cancelled());
        assert_eq!(text_of(error.into_panic()), "boom");

        let (handle, line) = (spawn(yield_now()), line!());
        let id = handle.id().to_string();
        handle.abort();
        let error = handle.await.unwrap_err();
        assert_says(&error, &[&id, &format!("join.rs:{line}"), "cancelled"]);
    });
}

#[test]
fn an_error_keeps_a_formatted_or_a_typed_payload() {
    let executor = Executor::new();
    let code = 7_u8;
    let formatted = executor.spawn(async move { panic!("code {code}") });
    let typed = executor.spawn(async move { std::panic::panic_any(code) });
    executor.run_all().unwrap();
    assert_says(outcome(formatted).unwrap_err(), &["code 7"]);
    let payload = outcome(typed).unwrap_err().into_panic();
    assert_eq!(payload.downcast_ref(), Some(&code));
}

#[test]
fn a_result_cannot_be_read_twice() {
    let (executor, drops) = (Executor::new(), Counter::default());
    let mut handle = executor.spawn(ready(drops.guard()));
    drop(executor.block_on(&mut handle));
    let stranger = executor.spawn(ready(drops.guard()));
    executor.run_all().unwrap();
    assert!(handle.is_finished());
    assert_says(panic_of(|| outcome(&mut handle)).text, &["JoinHandle"]);
    drop(handle);
    assert_eq!(drops.get(), 1);
    assert!(outcome(stranger).is_ok());
}

#[test]
fn taking_an_abort_handle_keeps_the_task_that_already_waits() {
    let executor = Executor::new();
    let parent = executor.spawn(async {
        let mut child = spawn(async {});
        assert!(futures::poll!(&mut child).is_pending());
        drop(child.abort_handle());
        park().await;
        child.is_finished()
    });
    executor.run_until_stalled().unwrap();
    assert!(outcome(parent).unwrap());
}
