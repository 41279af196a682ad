//! The small methods that mirror tokio's: counts, comparisons and ways to the value inside.

use std::future::{pending, poll_fn};
use std::ptr;
use std::rc::Rc;

use fred_sync::mpsc::error::{TryRecvError, TrySendError};
use fred_sync::{
    Mutex, OnceCell, OwnedMutexGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockReadGuard, Semaphore, broadcast, mpmc, mpsc, watch,
};

use crate::step::{at_once, waiting};

macro_rules! assert_every_end_counts_senders {
    ($channel:expr) => {
        let (sender, receiver) = $channel;
        let (_second, weak) = (sender.clone(), [(); 3].map(|()| sender.downgrade()));
        assert_eq!((sender.strong_count(), sender.weak_count()), (2, 3));
        assert_eq!((weak[0].strong_count(), weak[0].weak_count()), (2, 3));
        drop((sender, weak));
        assert_eq!(
            (receiver.sender_strong_count(), receiver.sender_weak_count()),
            (1, 0)
        );
    };
}

#[test]
fn every_end_of_an_mpsc_channel_counts_its_senders() {
    assert_every_end_counts_senders!(mpsc::channel::<()>(1));
}

#[test]
fn every_end_of_a_broadcast_channel_counts_its_senders() {
    assert_every_end_counts_senders!(broadcast::channel::<()>(1));
}

#[test]
fn ends_know_their_own_channel_from_another() {
    macro_rules! check {
        ($channel:expr) => {
            let ((sender, receiver), other) = ($channel, $channel);
            assert!(sender.same_channel(&sender.clone()) && !sender.same_channel(&other.0));
            assert!(receiver.same_channel(&sender.subscribe()) && !receiver.same_channel(&other.1));
        };
    }
    check!(broadcast::channel::<()>(1));
    check!(watch::channel(()));

    let [(one, _kept), (other, _also_kept)] = [(); 2].map(|()| mpsc::channel::<()>(2));
    let [first, second, foreign] =
        [&one, &one, &other].map(|sender| sender.clone().try_reserve_owned().unwrap());
    assert!(first.same_channel(&second) && !first.same_channel(&foreign));
}

#[test]
fn reserved_room_is_missing_from_the_capacity_until_it_is_released() {
    let (sender, receiver) = mpsc::channel::<()>(3);
    let pair = sender.try_reserve_many(2).unwrap();
    assert!(matches!(
        sender.try_reserve_many(2),
        Err(TrySendError::Full(()))
    ));
    let last = sender.clone().try_reserve_owned().unwrap();
    assert_eq!((receiver.capacity(), receiver.max_capacity()), (0, 3));
    assert!(last.release().same_channel(&sender));
    assert_eq!(receiver.capacity(), 1);
    drop(pair);
    assert_eq!(receiver.capacity(), 3);
}

#[test]
fn polling_for_many_waits_for_one_and_stops_at_the_limit() {
    let ((sender, mut receiver), mut batch) = (mpsc::unbounded_channel(), Vec::new());
    assert!(receiver.is_empty());
    let receive = waiting(poll_fn(|cx| receiver.poll_recv_many(cx, &mut batch, 2)));
    (1..=3).for_each(|message| sender.send(message).unwrap());
    assert_eq!(receive.finish(), 2);
    assert_eq!((batch, receiver.is_empty()), (vec![1, 2], false));
}

#[test]
fn one_of_many_receivers_closes_the_channel_and_loses_no_message() {
    let (sender, receiver) = mpmc::channel(2);
    sender.try_send(1).unwrap();
    receiver.clone().close();
    assert_eq!(sender.try_send(2), Err(TrySendError::Closed(2)));
    assert!(!receiver.is_empty());
    assert_eq!(receiver.try_recv(), Ok(1));
    assert!(receiver.is_empty());
    assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn a_broadcast_is_empty_once_its_last_receiver_has_read_it() {
    let (sender, first) = broadcast::channel(2);
    let receivers = [sender.subscribe(), first];
    sender.send(()).unwrap();
    for mut receiver in receivers {
        assert!(!sender.is_empty());
        receiver.try_recv().unwrap();
    }
    assert!(sender.is_empty());
}

#[test]
fn a_watched_value_is_marked_as_seen_without_a_look() {
    let (sender, mut receiver) = watch::channel(0);
    sender.send(1).unwrap();
    receiver.mark_unchanged();
    assert!(!receiver.has_changed().unwrap());
}

#[test]
fn the_owner_of_a_lock_changes_its_value_without_locking() {
    let (mut mutex, mut lock) = (Mutex::new(1), RwLock::new((1, 2)));
    *mutex.get_mut() += 1;
    lock.get_mut().1 += 1;
    assert_eq!(*at_once(mutex.lock()), 2);
    let part = RwLockReadGuard::map(at_once(lock.read()), |pair| &pair.1);
    assert_eq!((*part, lock.try_write().is_err()), (3, true));
}

#[test]
fn guards_and_permits_name_what_they_hold() {
    let mutex = Rc::new(Mutex::new(()));
    let guard = at_once(Rc::clone(&mutex).lock_owned());
    assert!(Rc::ptr_eq(OwnedMutexGuard::mutex(&guard), &mutex));

    let lock = Rc::new(RwLock::new(()));
    let guard = at_once(Rc::clone(&lock).write_owned());
    assert!(Rc::ptr_eq(OwnedRwLockWriteGuard::rwlock(&guard), &lock));
    assert!(Rc::ptr_eq(
        OwnedRwLockReadGuard::rwlock(&guard.downgrade()),
        &lock
    ));

    let semaphore = Rc::new(Semaphore::new(1));
    assert!(ptr::eq(
        semaphore.try_acquire().unwrap().semaphore(),
        &*semaphore
    ));
    let permit = Rc::clone(&semaphore).try_acquire_owned().unwrap();
    assert!(Rc::ptr_eq(permit.semaphore(), &semaphore));
}

#[test]
fn a_cell_says_why_it_refuses_a_value_and_takes_one_again_once_emptied() {
    let mut cell = OnceCell::new();
    let reasons = |cell: &OnceCell<u8>| {
        let error = cell.set(9).unwrap_err();
        (error.is_initializing_err(), error.is_already_init_err())
    };
    let making = waiting(cell.get_or_init(pending));
    assert_eq!(reasons(&cell), (true, false));
    drop(making);
    cell.set(1).unwrap();
    assert_eq!(reasons(&cell), (false, true));
    *cell.get_mut().unwrap() += 1;
    assert_eq!((cell.take(), cell.take()), (Some(2), None));
    assert_eq!(at_once(cell.get_or_init(async || 3)), &3);
}
