//! `Spawner`: spawning from other threads.

use std::future::pending;
use std::rc::Rc;
use std::sync::{Arc, Barrier};
use std::thread;

use fred_executor::{Executor, yield_now};
use futures::channel::oneshot;
use futures::task::{Spawn, SpawnExt};

use crate::support::{
    PolicyKind, Wakes, assert_cancelled, assert_says, boom, holding, outcome, unobserved,
};

under_every_policy!(
    threads_spawn_onto_a_sleeping_executor_and_join,
    spawn_with_builds_a_local_future_on_the_executors_thread,
    a_remote_handle_aborts_before_or_after_the_start,
    a_remote_panic_goes_to_its_handle_or_else_stops_the_run,
    a_spawner_fails_promptly_once_its_executor_is_gone,
    spawns_that_race_with_the_executors_drop_all_end,
);

fn threads_spawn_onto_a_sleeping_executor_and_join(order: PolicyKind) {
    let (executor, home) = (order.executor(), thread::current().id());
    let spawner = executor.spawner();
    let sums = [(); 2].map(|()| {
        let ((send, sum), spawner) = (oneshot::channel(), spawner.clone());
        thread::spawn(move || {
            let ask = |n| async move { (n, thread::current().id()) };
            let answers = (1..=200).map(|n| spawner.spawn(ask(n)).unwrap().join().unwrap());
            let at_home = answers.filter(|(_, ran_on)| *ran_on == home);
            send.send(at_home.map(|(n, _)| n).sum::<u32>()).unwrap();
        });
        sum
    });
    for sum in sums {
        assert_eq!(executor.block_on(sum), Ok(20_100));
    }
}

fn spawn_with_builds_a_local_future_on_the_executors_thread(order: PolicyKind) {
    let executor = order.executor();
    let spawner = executor.spawner();
    let build = || {
        let local = Rc::new(thread::current().id());
        async move {
            yield_now().await;
            *local
        }
    };
    let spawning = thread::spawn(move || spawner.spawn_with(build).unwrap());
    let handle = spawning.join().unwrap();
    assert!(!handle.is_finished());
    executor.run_all().unwrap();
    assert!(handle.is_finished());
    assert_eq!(outcome(handle).unwrap(), thread::current().id());
}

fn a_remote_handle_aborts_before_or_after_the_start(order: PolicyKind) {
    let (executor, token) = (order.executor(), Arc::new(()));
    for started in [false, true] {
        let parked = holding(token.clone(), pending::<()>());
        let handle = executor.spawner().spawn(parked).unwrap();
        if started {
            executor.run_until_stalled().unwrap();
        }
        thread::scope(|scope| drop(scope.spawn(|| handle.abort())));
        assert_cancelled(executor.block_on(handle));
        assert_eq!((Arc::strong_count(&token), executor.stats().live), (1, 0));
    }
}

fn a_remote_panic_goes_to_its_handle_or_else_stops_the_run(order: PolicyKind) {
    let executor = order.executor();
    let spawner = executor.spawner();
    let (read, line) = (spawner.spawn(boom()).unwrap(), line!());
    let error = executor.block_on(read).unwrap_err();
    assert_says(error, &["boom", &format!("spawner.rs:{line}")]);

    let bad_builder = || -> std::future::Ready<()> { panic!("building") };
    let read = spawner.spawn_with(bad_builder).unwrap();
    assert_says(executor.block_on(read).unwrap_err(), &["building"]);

    drop(spawner.spawn(boom()).unwrap());
    assert_eq!(unobserved(executor.run_until_stalled()), "boom");

    let unread = spawner.spawn(boom()).unwrap();
    executor.run_until_stalled().unwrap();
    thread::spawn(|| drop(unread)).join().unwrap();
    assert_eq!(unobserved(executor.run_until_stalled()), "boom");
}

fn a_spawner_fails_promptly_once_its_executor_is_gone(order: PolicyKind) {
    let executor = order.executor();
    let spawner = executor.spawner();
    let never_started = spawner.spawn(async {}).unwrap();
    drop(executor);
    let successor = order.executor();
    assert_cancelled(never_started.join());
    let refused = spawner.spawn(async { 3 }).unwrap_err();
    assert_says(&refused, &["executor"]);
    assert_eq!(successor.block_on(refused.into_future()), 3);
    assert!(spawner.spawn_with(|| async {}).is_err());
    assert!(spawner.status().unwrap_err().is_shutdown());
    assert_eq!(successor.stats().spawned, 0);
}

fn spawns_that_race_with_the_executors_drop_all_end(order: PolicyKind) {
    for _ in 0..50 {
        let (executor, start, token) = (order.executor(), Barrier::new(2), Arc::new(()));
        let spawner = executor.spawner();
        thread::scope(|scope| {
            scope.spawn(|| {
                start.wait();
                let spawn = |_| spawner.spawn(holding(token.clone(), pending::<()>())).ok();
                for handle in Vec::from_iter((0..100).map_while(spawn)) {
                    assert_cancelled(handle.join());
                }
            });
            start.wait();
            executor.tick().unwrap();
            drop(executor);
        });
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

#[test]
fn it_is_a_futures_spawn() {
    let executor = Executor::new();
    let answer = executor.spawner().spawn_with_handle(async { 42 }).unwrap();
    assert_eq!(executor.block_on(answer), 42);
}

#[test]
fn a_remote_spawn_at_max_tasks_neither_passes_the_limit_nor_hangs() {
    let executor = Executor::builder().max_tasks(1).build();
    let blocker = executor.spawn(pending::<()>());
    let remote = executor.spawner().spawn(async { 1 });
    executor.run_until_stalled().unwrap();
    blocker.abort();
    match remote.map(|handle| executor.block_on(handle)) {
        Ok(Ok(value)) => assert_eq!(value, 1),
        Ok(Err(error)) => assert_says(error, &["max_tasks"]),
        Err(error) => assert_says(error, &["max_tasks"]),
    }
    assert_eq!(executor.stats().peak_live, 1);
}

#[test]
fn joining_on_the_executors_own_thread_inside_a_task_is_refused() {
    crate::support::watched(|| {
        let executor = Executor::new();
        let handle = executor.spawner().spawn(pending::<()>()).unwrap();
        let panic = crate::support::panic_of(|| executor.block_on(async { handle.join() }));
        assert_says(panic.text, &["await"]);
    });
}

#[test]
fn only_the_newest_waker_of_a_remote_handle_is_woken() {
    let executor = Executor::new();
    let mut handle = executor.spawner().spawn(async {}).unwrap();
    let (older, newer) = (Wakes::new(), Wakes::new());
    assert!(older.poll(&mut handle).is_pending() && newer.poll(&mut handle).is_pending());
    executor.run_until_stalled().unwrap();
    assert_eq!((older.count(), newer.count()), (0, 1));
}

#[test]
fn tasks_of_several_types_start_in_order_and_each_handle_has_its_own() {
    let executor = Executor::new();
    let (spawner, (log, logged)) = (executor.spawner(), std::sync::mpsc::channel());
    let spawn = |index: u32| {
        let log = log.clone();
        let task = async move { log.send(index).map(|()| index).unwrap() };
        match index % 100 {
            0 => spawner.spawn_with(|| task).unwrap(),
            _ => spawner.spawn(task).unwrap(),
        }
    };
    let handles = Vec::from_iter((0..300).map(spawn));
    handles[150].abort();
    executor.run_all().unwrap();
    let expected = (0..300).filter(|&index| index != 150);
    assert!(logged.try_iter().eq(expected.clone()));
    let results = handles.into_iter().filter_map(|handle| handle.join().ok());
    assert!(results.eq(expected));
}

#[test]
fn an_abort_in_the_mail_counts_though_its_handle_is_gone() {
    let executor = Executor::new();
    executor.spawner().spawn(pending::<()>()).unwrap().abort();
    executor.run_all().unwrap();
}

#[test]
fn a_handle_that_has_been_read_is_finished_and_aborts_nothing() {
    let executor = Executor::new();
    let mut handle = executor.spawner().spawn(async { 1 }).unwrap();
    assert_eq!(executor.block_on(&mut handle).unwrap(), 1);
    handle.abort();
    assert!(handle.is_finished());
    let panic = crate::support::panic_of(|| handle.join());
    assert_says(panic.text, &["only once"]);
}

#[test]
fn a_flood_of_alternating_types_starts_whole_and_in_order_beside_a_busy_task() {
    const FLOOD: usize = 1000;
    let executor = Executor::new();
    let (spawner, (started, order)) = (executor.spawner(), std::sync::mpsc::channel());
    let spawn = |index: usize| {
        let started = started.clone();
        match index % 2 {
            0 => drop(spawner.spawn(async move { started.send(index) })),
            _ => drop(spawner.spawn(async move { started.send(index).unwrap() })),
        }
    };
    executor.block_on(async {
        // These make a burst, in which later tasks do not ask to be read at once.
        (0..2).for_each(spawn);
        yield_now().await;
        (2..FLOOD).for_each(spawn);
        for _ in 0..63 {
            yield_now().await;
        }
    });
    assert!(order.try_iter().eq(0..FLOOD));
}
