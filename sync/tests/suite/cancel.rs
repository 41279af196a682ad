//! The cancel safety of every method that waits.

use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake};

use fred_sync::{
    Barrier, Condvar, Mutex, Notify, OnceCell, RwLock, Semaphore, broadcast, mpmc, mpsc, oneshot,
    watch,
};
use futures::{FutureExt, StreamExt};

use crate::step::{at_once, waiting};

/// Of three waiters, the first is dropped before `grant` and the second after. The third gets it.
#[track_caller]
fn passes_on<F: Future>(wait: impl Fn() -> F, grant: impl FnOnce()) -> F::Output {
    let [early, granted, last] = [(); 3].map(|()| waiting(wait()));
    drop(early);
    assert!(!granted.is_woken());
    grant();
    assert!(granted.is_woken() && !last.is_woken());
    drop(granted);
    last.finish()
}

#[test]
fn a_mutex_goes_to_the_next_waiter() {
    let mutex = Rc::new(Mutex::new(7));
    let held = mutex.try_lock().unwrap();
    let held = passes_on(|| mutex.lock(), || drop(held));
    assert_eq!(*passes_on(|| mutex.clone().lock_owned(), || drop(held)), 7);
}

#[test]
fn a_rwlock_goes_to_the_next_waiter() {
    let lock = Rc::new(RwLock::with_max_readers(7, 1));
    let held = lock.try_write().unwrap();
    let held = passes_on(|| lock.read(), || drop(held));
    let held = passes_on(|| lock.write(), || drop(held));
    let held = passes_on(|| lock.clone().read_owned(), || drop(held));
    assert_eq!(*passes_on(|| lock.clone().write_owned(), || drop(held)), 7);
}

#[test]
fn a_dropped_writer_lets_in_the_readers_behind_it() {
    let lock = RwLock::new(7);
    let _reading = lock.try_read().unwrap();
    let (writer, reader) = (waiting(lock.write()), waiting(lock.read()));
    drop(writer);
    assert_eq!(*reader.finish(), 7);
}

#[test]
fn permits_go_to_the_next_waiter() {
    let semaphore = Rc::new(Semaphore::new(0));
    let held = passes_on(|| semaphore.acquire(), || semaphore.add_permits(1));
    let _held = passes_on(|| semaphore.clone().acquire_owned(), || drop(held));
    let two = passes_on(|| semaphore.acquire_many(2), || semaphore.add_permits(2));
    let two = passes_on(|| semaphore.clone().acquire_many_owned(2), || drop(two));
    assert_eq!(two.unwrap().num_permits(), 2);
}

#[test]
fn a_partial_grant_comes_back() {
    let semaphore = Semaphore::new(2);
    let greedy = waiting(semaphore.acquire_many(3));
    assert_eq!(semaphore.available_permits(), 0);
    drop(greedy);
    assert_eq!(semaphore.available_permits(), 2);
}

#[test]
fn a_notification_goes_to_the_next_waiter() {
    let notify = Rc::new(Notify::new());
    passes_on(|| notify.notified(), || notify.notify_one());
    passes_on(|| notify.clone().notified_owned(), || notify.notify_one());
    let [first, middle, last] = [(); 3].map(|()| waiting(notify.notified()));
    notify.notify_last();
    drop(last);
    assert!(middle.is_woken() && !first.is_woken());
}

#[test]
fn notify_one_after_notify_waiters_outlives_the_dropped_waiter() {
    let notify = Notify::new();
    let first = waiting(notify.notified());
    notify.notify_waiters();
    notify.notify_one();
    drop(first);
    at_once(notify.notified());
    waiting(notify.notified());
}

#[test]
fn room_in_a_channel_goes_to_the_next_waiter() {
    let (tx, mut rx) = mpsc::channel(1);
    let held = tx.try_reserve().unwrap();
    let held = passes_on(|| tx.reserve(), || drop(held));
    let held = passes_on(|| tx.reserve_many(1), || drop(held));
    let held = passes_on(|| tx.clone().reserve_owned(), || drop(held));
    passes_on(|| tx.send(7), || drop(held)).unwrap();
    assert_eq!((rx.try_recv(), rx.len()), (Ok(7), 0));
}

#[test]
fn a_dropped_sender_lets_a_closed_channel_end() {
    let (tx, mut rx) = mpsc::channel::<u8>(1);
    let held = tx.try_reserve().unwrap();
    let granted = waiting(tx.send(1));
    drop(held);
    rx.close();
    let end = waiting(rx.recv());
    drop(granted);
    assert_eq!(end.finish(), None);
}

#[test]
fn a_message_goes_to_the_next_of_many_receivers() {
    let (tx, rx) = mpmc::unbounded_channel();
    assert_eq!(passes_on(|| rx.recv(), || tx.send(7).unwrap()), Some(7));
    let many = || async { rx.recv_many(&mut Vec::new(), 9).await };
    assert_eq!(passes_on(many, || tx.send(8).unwrap()), 1);
}

/// Drops a receiving future after it was woken by `$send`, and gives the next one's output.
macro_rules! after_losing {
    ($recv:expr, $send:expr) => {{
        let loser = waiting($recv);
        $send;
        assert!(loser.is_woken());
        drop(loser);
        at_once($recv)
    }};
}

#[test]
fn a_receiver_that_loses_a_select_loses_no_message() {
    let mut buffer = Vec::new();
    let (tx, mut rx) = mpsc::channel(1);
    assert_eq!(after_losing!(rx.recv(), tx.try_send(1).unwrap()), Some(1));
    after_losing!(rx.recv_many(&mut buffer, 9), tx.try_send(2).unwrap());
    let (tx, mut rx) = mpsc::unbounded_channel();
    assert_eq!(after_losing!(rx.recv(), tx.send(3).unwrap()), Some(3));
    after_losing!(rx.recv_many(&mut buffer, 9), tx.send(4).unwrap());
    assert_eq!(buffer, [2, 4]);

    let (tx, mut rx) = oneshot::channel();
    assert_eq!(after_losing!(&mut rx, tx.send(5).unwrap()), Ok(5));
    let (tx, mut rx) = broadcast::channel(1);
    assert_eq!(after_losing!(rx.recv(), tx.send(6).unwrap()), Ok(6));
    let (tx, mut rx) = watch::channel(0);
    after_losing!(rx.changed(), tx.send(7).unwrap()).unwrap();
    let found = after_losing!(rx.wait_for(|&value| value == 8), tx.send(8).unwrap());
    assert!(found.unwrap().has_changed());
}

#[test]
fn a_dropped_wait_for_closing_can_be_made_again() {
    let (tx, rx) = mpsc::channel::<u8>(1);
    after_losing!(tx.closed(), drop(rx));
    let (tx, rx) = mpsc::unbounded_channel::<u8>();
    after_losing!(tx.closed(), drop(rx));
    let (mut tx, rx) = oneshot::channel::<u8>();
    after_losing!(tx.closed(), drop(rx));
    let (tx, rx) = watch::channel(0);
    after_losing!(tx.closed(), drop(rx));
    let (tx, rx) = broadcast::channel::<u8>(1);
    after_losing!(tx.closed(), drop(rx));
}

/// Asserts that `poll` leaves its waker with `waiter`, and that `leave` lets go of it unwoken.
#[track_caller]
fn lets_go<W, T, Kept>(
    mut waiter: W,
    poll: impl FnOnce(&mut W, &mut Context<'_>) -> Poll<T>,
    leave: impl FnOnce(W) -> Kept,
) {
    struct Unwoken(AtomicBool);
    impl Wake for Unwoken {
        fn wake(self: Arc<Self>) {
            self.0.store(false, Relaxed);
        }
    }
    let unwoken = Arc::new(Unwoken(true.into()));
    let polled = poll(
        &mut waiter,
        &mut Context::from_waker(&unwoken.clone().into()),
    );
    assert!(polled.is_pending() && Arc::strong_count(&unwoken) == 2);
    let _kept = leave(waiter);
    assert_eq!(Arc::strong_count(&unwoken), 1, "the waker is still held");
    assert!(unwoken.0.load(Relaxed), "it was woken");
}

#[track_caller]
fn lets_go_when_dropped(wait: impl Future) {
    lets_go(Box::pin(wait), FutureExt::poll_unpin, drop);
}

#[test]
fn a_dropped_wait_on_a_channel_lets_go_of_its_waker() {
    let (tx, mut rx) = mpsc::channel::<u8>(1);
    lets_go_when_dropped(tx.closed());
    lets_go_when_dropped(rx.recv());
    let (mut tx, _rx) = oneshot::channel::<u8>();
    lets_go_when_dropped(tx.closed());
    let (tx, mut rx) = watch::channel(0);
    lets_go_when_dropped(tx.closed());
    lets_go_when_dropped(rx.changed());
    let (tx, mut rx) = broadcast::channel::<u8>(1);
    lets_go_when_dropped(tx.closed());
    lets_go_when_dropped(rx.recv());
}

#[test]
fn a_dropped_receiver_lets_go_of_the_waker_that_polled_it() {
    let (_tx, rx) = mpmc::channel::<u8>(1);
    lets_go(rx.clone(), StreamExt::poll_next_unpin, drop);
    let (_tx, rx) = oneshot::channel::<u8>();
    lets_go(rx, FutureExt::poll_unpin, drop);
    let (tx, _rx) = watch::channel(0);
    lets_go(tx.subscribe(), StreamExt::poll_next_unpin, drop);
    let (tx, _rx) = broadcast::channel::<u8>(1);
    lets_go(tx.subscribe(), StreamExt::poll_next_unpin, drop);
}

#[test]
fn a_new_recv_lets_go_of_the_waker_of_an_abandoned_poll() {
    let (_tx, mut rx) = mpsc::channel::<u8>(1);
    lets_go(&mut rx, |rx, cx| rx.poll_recv(cx), |rx| rx.recv());
}

#[test]
fn a_dropped_arrival_at_a_barrier_is_withdrawn() {
    let barrier = Barrier::new(3);
    let first = waiting(barrier.wait());
    for _ in 0..3 {
        drop(waiting(barrier.wait()));
    }
    let second = waiting(barrier.wait());
    assert!(!first.is_woken() && at_once(barrier.wait()).is_leader());
    assert!(!first.finish().is_leader() && !second.finish().is_leader());
}

#[test]
fn a_waiter_dropped_after_its_release_does_not_affect_the_next_round() {
    let barrier = Barrier::new(2);
    let released = waiting(barrier.wait());
    at_once(barrier.wait());
    let next = waiting(barrier.wait());
    drop(released);
    assert!(!next.is_woken() && at_once(barrier.wait()).is_leader());
    next.finish();
}

#[test]
fn the_next_waiter_fills_a_cell_whose_maker_was_dropped() {
    let cell = OnceCell::new();
    let first = waiting(cell.get_or_init(pending));
    let second = waiting(cell.get_or_try_init(|| async { Err(()) }));
    let third = waiting(cell.get_or_init(|| async { 3 }));
    drop(first);
    assert_eq!(second.finish(), Err(()));
    assert_eq!(third.finish(), &3);
}

#[test]
fn a_condvar_passes_a_notification_on() {
    let (mutex, condvar) = (Mutex::new(false), Condvar::new());
    let wait = || async { condvar.wait(mutex.lock().await).await };
    let held = passes_on(wait, || condvar.notify_one());

    // Also from a waiter that has been notified, and now waits for the lock.
    let mut relocking = waiting(condvar.wait(held));
    let last = waiting(condvar.wait_while(mutex.try_lock().unwrap(), |done| !*done));
    let mut done = mutex.try_lock().unwrap();
    *done = true;
    condvar.notify_one();
    assert!(relocking.poll().is_pending() && !last.is_woken());
    drop((relocking, done));
    assert!(*last.finish());
}
