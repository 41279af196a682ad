//! How locks and channels appear in dumps and deadlock reports.

use std::future::pending;
use std::rc::Rc;

use fred_executor::diagnostics::Wait;
use fred_executor::{Executor, RunError, dump, run, spawn, task, yield_now};
use fred_sync::{
    Barrier, Condvar, Mutex, Notify, OnceCell, RwLock, Semaphore, broadcast, mpsc, oneshot, watch,
};

#[test]
fn philosophers_who_all_take_the_left_fork_are_each_named() {
    let executor = Executor::new();
    let forks = Rc::new([(); 5].map(Mutex::new));
    let entered = executor.enter();
    let ids = [0, 1, 2, 3, 4].map(|seat| {
        let forks = Rc::clone(&forks);
        let dine = async move {
            let _left = forks[seat].lock().await;
            yield_now().await;
            let _right = forks[(seat + 1) % 5].lock().await;
        };
        task::Builder::new()
            .name(format!("seat {seat}"))
            .spawn(dine)
            .id()
    });
    drop(entered);

    let error = executor.run_all().unwrap_err();
    let RunError::Deadlock(dump) = &error else {
        panic!("{error}")
    };
    let [cycle] = dump.cycles() else {
        panic!("{error}")
    };
    assert!(cycle.is_closed && cycle.tasks == ids, "{error}");
    for (seat, id) in ids.into_iter().enumerate() {
        let line = format!("task {id} \"seat {seat}\" (spawned at {}:", file!());
        assert!(error.to_string().contains(&line), "{error}");
    }
}

#[test]
fn a_cycle_of_a_join_and_a_mutex_is_named_while_others_run() {
    run(async {
        let parent = spawn(async {
            let mutex = Rc::new(Mutex::new(()));
            let shared = Rc::clone(&mutex);
            let _held = mutex.lock().await;
            spawn(async move { drop(shared.lock().await) }).await
        });
        yield_now().await;
        yield_now().await;
        let dump = dump();
        let [cycle] = dump.cycles() else {
            panic!("{dump}")
        };
        assert!(
            matches!(cycle.tasks[..], [first, _] if first == parent.id()),
            "{dump}"
        );
    });
}

#[test]
fn cells_whose_initializers_need_each_other_are_named_as_a_cycle() {
    let (executor, cells) = (Executor::new(), Rc::new([(); 2].map(|()| OnceCell::new())));
    let ids = [0, 1].map(|own| {
        let cells = Rc::clone(&cells);
        let task = executor.spawn(async move {
            let from_other = async || {
                yield_now().await;
                *cells[1 - own].get_or_init(async || 0).await
            };
            *cells[own].get_or_init(from_other).await
        });
        task.id()
    });
    let Err(RunError::Deadlock(dump)) = executor.run_all() else {
        panic!("no deadlock");
    };
    assert!(
        matches!(dump.cycles(), [cycle] if cycle.tasks == ids),
        "{dump}"
    );
}

#[test]
fn the_holder_follows_a_lock_that_is_handed_on() {
    run(async {
        let mutex = Rc::new(Mutex::new(()));
        let held = mutex.lock().await;
        let [second, third] = [(); 2].map(|()| {
            let mutex = Rc::clone(&mutex);
            spawn(async move {
                let _held = mutex.lock().await;
                pending::<()>().await;
            })
        });
        let holder = || match dump().task(third.id()).unwrap().waits[..] {
            [Wait::Queue { holder, .. }] => holder,
            ref waits => panic!("{waits:?}"),
        };
        yield_now().await;
        assert_eq!(holder(), Some(fred_executor::current().id()));
        drop(held);
        yield_now().await;
        assert_eq!(holder(), Some(second.id()));
    });
}

#[track_caller]
fn assert_stuck_on(expected: &str, future: impl Future) {
    let Err(RunError::Deadlock(dump)) = Executor::new().try_block_on(future) else {
        panic!("no deadlock on {expected}");
    };
    let waits = &dump.tasks()[0].waits;
    assert!(
        matches!(waits[..], [Wait::Queue { label, .. }] if label == expected),
        "{dump}"
    );
}

#[test]
fn each_lock_has_its_label() {
    let (mutex, lock) = (Mutex::new(()), RwLock::new(()));
    assert_stuck_on("Mutex", async { (mutex.lock().await, mutex.lock().await) });
    assert_stuck_on("RwLock", async { (lock.read().await, lock.write().await) });
    assert_stuck_on("Semaphore", Semaphore::new(0).acquire());
    assert_stuck_on("Notify", Notify::new().notified());
    assert_stuck_on("Barrier", Barrier::new(2).wait());
    assert_stuck_on("Condvar", async {
        _ = Condvar::new().wait(mutex.lock().await).await
    });
}

#[test]
fn each_channel_has_its_label() {
    let (sender, mut receiver) = mpsc::channel(1);
    assert_stuck_on("mpsc::recv", receiver.recv());
    assert_stuck_on("mpsc::send", async {
        (sender.send(()).await, sender.send(()).await)
    });
    let (_sender, mut receiver) = watch::channel(());
    assert_stuck_on("watch::changed", receiver.changed());
    let (_sender, mut receiver) = broadcast::channel::<()>(1);
    assert_stuck_on("broadcast::recv", receiver.recv());
    let (_sender, receiver) = oneshot::channel::<()>();
    assert_stuck_on("oneshot", receiver);
}
