//! An operation that has to yield for its task's budget keeps its place in the order.

use std::rc::Rc;

use fred_executor::task::coop;
use fred_executor::{run, spawn};
use fred_sync::{Barrier, Condvar, Mutex, Notify, OnceCell, RwLock, Semaphore, mpsc};

use crate::step::{Stepped, at_once, spend_budget, waiting};

/// Polls `future` once with the budget spent, and checks that it yields.
#[track_caller]
fn yielding<'a, T>(future: impl Future<Output = T> + 'a) -> Stepped<'a, T> {
    spend_budget();
    let stepped = waiting(future);
    assert!(stepped.is_woken(), "it waits instead of yielding");
    stepped
}

/// Checks that `later` cannot overtake `earlier`, and is served once `earlier` is dropped or done.
#[track_caller]
fn keeps_its_place<A: Future, B: Future>(earlier: impl Fn() -> A, later: impl Fn() -> B) {
    for is_cancelled in [true, false] {
        run(async {
            let first = yielding(earlier());
            let second = waiting(coop::unconstrained(later()));
            assert!(!second.is_woken());
            match is_cancelled {
                true => drop(first),
                false => drop(first.finish()),
            }
            second.finish();
        });
    }
}

#[test]
fn tasks_get_a_free_mutex_in_the_order_in_which_they_asked() {
    let order = Rc::new(Mutex::new(Vec::new()));
    run(async {
        let tasks = [0, 1].map(|number| {
            let order = Rc::clone(&order);
            spawn(async move {
                if number == 0 {
                    spend_budget();
                }
                order.lock().await.push(number);
            })
        });
        futures::future::try_join_all(tasks).await.unwrap();
    });
    assert_eq!(*order.try_lock().unwrap(), [0, 1]);
}

#[test]
fn at_a_free_lock() {
    let (mutex, lock) = (Rc::new(Mutex::new(())), Rc::new(RwLock::new(())));
    keeps_its_place(|| mutex.lock(), || mutex.lock());
    keeps_its_place(|| mutex.clone().lock_owned(), || mutex.lock());
    keeps_its_place(|| lock.read(), || lock.write());
    keeps_its_place(|| lock.write(), || lock.read());
    keeps_its_place(|| lock.clone().write_owned(), || lock.write());
    assert!(mutex.try_lock().is_ok() && lock.try_write().is_ok());
}

#[test]
fn at_available_permits() {
    let semaphore = Semaphore::new(3);
    keeps_its_place(|| semaphore.acquire_many(2), || semaphore.acquire_many(2));
    assert_eq!(semaphore.available_permits(), 3);
}

#[test]
fn a_request_for_no_permits_does_not_queue() {
    let semaphore = Semaphore::new(0);
    let _ahead = waiting(semaphore.acquire());
    run(async {
        let nothing = yielding(semaphore.acquire_many(0));
        let permit = coop::unconstrained(async { nothing.finish() }).await;
        assert_eq!(permit.unwrap().num_permits(), 0);
    });
}

#[test]
fn at_a_channel_with_capacity() {
    let (tx, mut rx) = mpsc::channel(1);
    keeps_its_place(|| tx.reserve(), || tx.reserve());
    run(async {
        let first = yielding(tx.send(1));
        assert!(tx.try_send(2).is_err());
        first.finish().unwrap();
    });
    assert_eq!(rx.try_recv(), Ok(1));
}

#[test]
fn at_a_stored_notification() {
    let notify = Notify::new();
    run(async {
        notify.notify_one();
        let first = yielding(notify.notified());
        let second = waiting(coop::unconstrained(notify.notified()));
        drop(first);
        second.finish();

        notify.notify_one();
        yielding(notify.notified()).finish();
        waiting(coop::unconstrained(notify.notified()));
    });
}

#[test]
fn at_an_empty_cell() {
    let cell = OnceCell::new();
    run(async {
        let first = yielding(cell.get_or_init(async || 1));
        let second = waiting(coop::unconstrained(cell.get_or_init(async || 2)));
        assert_eq!((first.finish(), second.finish()), (&1, &1));
    });
}

#[test]
fn at_the_mutex_of_a_condvar() {
    let (mutex, condvar) = (Mutex::new(()), Condvar::new());
    let mut notified = waiting(condvar.wait(at_once(mutex.lock())));
    condvar.notify_one();
    run(async {
        spend_budget();
        assert!(notified.poll().is_pending() && mutex.try_lock().is_err());
        drop(notified.finish());
    });
}

#[test]
fn as_the_last_to_arrive_at_a_barrier() {
    let barrier = Barrier::new(2);
    run(async {
        spend_budget();
        let first = waiting(barrier.wait());
        assert!(at_once(barrier.wait()).is_leader());
        waiting(barrier.wait());
        assert!(!first.finish().is_leader());
    });
}
