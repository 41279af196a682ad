//! A task whose budget is spent is not overtaken at something that is free.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;

use fred_executor::task::coop;
use fred_executor::{Executor, policy, run, spawn, yield_now};
use fred_sync::{Barrier, Condvar, Mutex, Notify, OnceCell, RwLock, Semaphore, mpsc};
use futures::FutureExt;

use crate::step::{at_once, spend_budget, waiting};

/// Runs `future` in a task whose budget is spent, and checks that it does not yield.
#[track_caller]
fn without_yielding<F: Future>(future: F) -> F::Output {
    let output = Executor::new().block_on(async {
        spend_budget();
        future.now_or_never()
    });
    output.expect("it yielded")
}

#[test]
fn tasks_get_a_free_mutex_in_the_order_in_which_they_asked() {
    for seed in 0..20 {
        let logs = Rc::new((RefCell::new(Vec::new()), Mutex::new(Vec::new())));
        let executor = Executor::builder().policy(policy::Random::new(seed));
        executor.build().block_on(async {
            let tasks = [0, 1, 2].map(|number| {
                let logs = Rc::clone(&logs);
                spawn(async move {
                    for round in 0..30 {
                        if (round + number) % 3 != 0 {
                            spend_budget();
                        }
                        logs.0.borrow_mut().push(number);
                        logs.1.lock().await.push(number);
                        yield_now().await;
                    }
                })
            });
            futures::future::try_join_all(tasks).await.unwrap();
        });
        assert_eq!(*logs.0.borrow(), *logs.1.try_lock().unwrap(), "seed {seed}");
    }
}

#[test]
fn it_takes_a_free_lock_or_permit() {
    let (mutex, lock) = (Rc::new(Mutex::new(1)), RwLock::new(2));
    assert_eq!(*without_yielding(mutex.lock()), 1);
    assert_eq!(*without_yielding(mutex.lock_owned()), 1);
    assert_eq!(*without_yielding(lock.read()), 2);
    assert_eq!(*without_yielding(lock.write()), 2);
    assert!(without_yielding(Semaphore::new(3).acquire_many(3)).is_ok());
}

#[test]
fn it_takes_a_channels_capacity() {
    let (tx, mut rx) = mpsc::channel(2);
    without_yielding(tx.send(1)).unwrap();
    without_yielding(tx.reserve()).unwrap().send(2);
    assert_eq!((rx.try_recv(), rx.try_recv()), (Ok(1), Ok(2)));
}

#[test]
fn it_takes_a_stored_notification() {
    let notify = Notify::new();
    notify.notify_one();
    without_yielding(notify.notified());
    waiting(notify.notified());
}

#[test]
fn it_initializes_an_empty_cell() {
    assert_eq!(
        without_yielding(OnceCell::new().get_or_init(async || 1)),
        &1
    );
}

#[test]
fn it_takes_the_mutex_back_after_a_condvar() {
    let (mutex, condvar) = (Mutex::new(1), Condvar::new());
    let mut wait = pin!(condvar.wait(at_once(mutex.lock())));
    drop(waiting(wait.as_mut()));
    condvar.notify_one();
    assert_eq!(*without_yielding(wait), 1);
}

#[test]
fn it_leads_a_barrier() {
    let barrier = Barrier::new(2);
    let first = waiting(barrier.wait());
    assert!(without_yielding(barrier.wait()).is_leader());
    assert!(!first.finish().is_leader());
}

#[test]
fn it_yields_after_two_acquisitions_and_reserves_nothing() {
    let mutex = Mutex::new(());
    run(async {
        for _ in 0..3 {
            spend_budget();
            (0..2).for_each(|_| drop(at_once(mutex.lock())));
            assert!(!coop::has_budget_remaining());
            let set_aside = waiting(mutex.lock());
            assert!(set_aside.is_woken());
            yield_now().await;
            drop(at_once(mutex.lock()));
        }
    });
}
