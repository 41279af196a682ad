//! `JoinSet`.

use std::future::pending;

use fred_executor::task::JoinSet;
use fred_executor::{Executor, yield_now};
use futures::FutureExt;
use futures::channel::oneshot;

use crate::support::{
    Counter, PolicyKind, Wakes, assert_cancelled, boom, panic_of, unobserved, until,
};

under_every_policy!(
    results_come_in_the_order_the_tasks_end,
    dropping_the_set_aborts_its_tasks,
    abort_all_shutdown_and_detach_all,
    a_panic_goes_to_join_next_or_else_stops_the_run,
    join_next_is_cancel_safe_and_wakes_its_newest_waker,
    join_all_returns_every_result_or_resumes_a_panic,
    a_set_outlives_its_executor,
);

fn results_come_in_the_order_the_tasks_end(order: PolicyKind) {
    order.run(async {
        let mut set = JoinSet::new();
        assert!(set.join_next().await.is_none());
        let mut gates = Vec::from_iter((0..3).map(|index| {
            let (open, gate) = oneshot::channel::<()>();
            Some((open, set.spawn(gate.map(move |_| index))))
        }));
        for index in [1, 2, 0] {
            let (_, task) = gates[index]
                .take()
                .map(|(open, task)| (drop(open), task))
                .unwrap();
            until(|| task.is_finished()).await;
        }
        assert_eq!(set.len(), 3);
        assert_eq!(set.join_next().await.unwrap().unwrap(), 1);
        assert_eq!(set.try_join_next().unwrap().unwrap(), 2);
        assert_eq!(set.join_next().await.unwrap().unwrap(), 0);
        assert!(set.is_empty() && set.try_join_next().is_none());
    });
}

fn dropping_the_set_aborts_its_tasks(order: PolicyKind) {
    let drops = Counter::default();
    order.run(async {
        let mut set = JoinSet::new();
        set.spawn(drops.parked());
        yield_now().await;
        set.spawn(drops.parked());
        drop(set);
        yield_now().await;
        assert_eq!((drops.get(), fred_executor::stats().live), (2, 0));
    });
}

fn abort_all_shutdown_and_detach_all(order: PolicyKind) {
    let drops = Counter::default();
    order.run(async {
        let mut set = JoinSet::new();
        set.spawn(drops.parked());
        set.spawn(drops.parked()).abort();
        assert_cancelled(set.join_next().await.unwrap());
        set.abort_all();
        assert_cancelled(set.join_next().await.unwrap());

        set.spawn(drops.parked());
        set.shutdown().await;
        assert_eq!((set.len(), drops.get()), (0, 3));

        let ends = set.spawn(yield_now());
        set.spawn(drops.parked());
        set.detach_all();
        until(|| ends.is_finished()).await;
        assert!(set.join_next().await.is_none());
        drop(set);
        yield_now().await;
        assert_eq!(drops.get(), 3);
    });
}

fn a_panic_goes_to_join_next_or_else_stops_the_run(order: PolicyKind) {
    let ended = order.executor().try_run(async {
        let mut set = JoinSet::new();
        set.spawn(async { panic!("read") });
        assert!(set.join_next().await.unwrap().unwrap_err().is_panic());
        let unread = set.spawn(boom());
        until(|| unread.is_finished()).await;
        drop(set);
        pending::<()>().await;
    });
    assert_eq!(unobserved(ended), "boom");

    let ended = order.executor().try_run(async {
        let mut set = JoinSet::new();
        let unread = set.spawn(boom());
        until(|| unread.is_finished()).await;
        set.shutdown().await;
    });
    assert_eq!(unobserved(ended), "boom");
}

fn join_next_is_cancel_safe_and_wakes_its_newest_waker(order: PolicyKind) {
    let (executor, mut set) = (order.executor(), JoinSet::new());
    let _entered = executor.enter();
    set.spawn(async { 6 });
    let (old, new) = (Wakes::new(), Wakes::new());
    for wakes in [&old, &new] {
        assert!(wakes.poll(&mut Box::pin(set.join_next())).is_pending());
    }
    executor.run_all().unwrap();
    assert_eq!((old.count(), new.count()), (0, 1));
    assert_eq!(executor.block_on(set.join_next()).unwrap().unwrap(), 6);
}

fn join_all_returns_every_result_or_resumes_a_panic(order: PolicyKind) {
    let mut all = order.run(async {
        JoinSet::from_iter((0..1_000).map(std::future::ready))
            .join_all()
            .await
    });
    all.sort();
    assert!(all.into_iter().eq(0..1_000));

    let failing = async { JoinSet::from_iter([boom()]).join_all().await };
    assert_eq!(panic_of(|| order.run(failing)).text, "boom");
}

fn a_set_outlives_its_executor(order: PolicyKind) {
    let mut set = order.run(async {
        let mut set = JoinSet::new();
        let ends = set.spawn(async { 1 });
        set.spawn(pending());
        until(|| ends.is_finished()).await;
        set
    });
    order.run(async {
        assert_eq!(set.join_next().await.unwrap().unwrap(), 1);
        assert_cancelled(set.join_next().await.unwrap());
        set.spawn(async { 2 });
        assert_eq!(set.join_next().await.unwrap().unwrap(), 2);
    });
}

#[test]
fn detach_all_forgets_the_tasks_that_had_finished() {
    let (executor, mut set) = (Executor::new(), JoinSet::new());
    set.spawn_on(async {}, &executor);
    executor.run_all().unwrap();
    set.detach_all();
    set.spawn_on(pending(), &executor);
    assert!(set.try_join_next().is_none());
    assert_eq!(set.len(), 1);
}

#[test]
fn a_task_that_has_finished_may_be_inserted() {
    let (executor, mut set) = (Executor::new(), JoinSet::new());
    let handle = executor.spawn(async { 7 });
    executor.run_all().unwrap();
    assert!(set.insert(handle).is_finished());
    assert_eq!(set.try_join_next().unwrap().unwrap(), 7);
}
