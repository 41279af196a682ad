//! Locks and permits: exclusion under every policy, order, and misuse.

use std::mem;
use std::rc::Rc;

use fred_executor::{Executor, policy, spawn, yield_now};
use fred_sync::{
    Condvar, Mutex, MutexGuard, OnceCell, RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore,
};

use crate::step::{at_once, panic_of, waiting};

async fn count_under_locks(tasks: usize, locks: usize) -> usize {
    let counts: Rc<[Mutex<usize>]> = (0..locks).map(|_| Mutex::new(0)).collect();
    let worker = |number: usize| {
        let counts = Rc::clone(&counts);
        spawn(async move {
            for round in 0..1_000 {
                let mut count = counts[(number + round) % locks].lock().await;
                let seen = *count;
                yield_now().await;
                yield_now().await;
                *count = seen + 1;
            }
        })
    };
    for worker in (0..tasks).map(worker).collect::<Vec<_>>() {
        worker.await.unwrap();
    }
    counts.iter().map(|count| *count.try_lock().unwrap()).sum()
}

#[test]
fn no_locked_increment_is_lost_under_any_policy() {
    #[derive(Default)]
    struct Stack(Vec<policy::Ready>);

    impl policy::Policy for Stack {
        fn push(&mut self, task: policy::Ready) {
            self.0.push(task);
        }

        fn pop(&mut self) -> Option<policy::Ready> {
            self.0.pop()
        }
    }

    for executor in [
        Executor::builder().policy(policy::Fifo),
        Executor::builder().policy(policy::Lifo),
        Executor::builder().policy(policy::Lifo.skip_first_yield()),
        Executor::builder().policy(policy::DepthFirst),
        Executor::builder().policy(policy::Priority),
        Executor::builder().policy(policy::Random::new(1)),
        Executor::builder().policy(Stack::default()),
    ] {
        let executor = executor.build();
        for locks in [1, 10] {
            assert_eq!(executor.block_on(count_under_locks(12, locks)), 12_000);
        }
    }
}

#[test]
fn two_permits_that_come_back_serve_two_waiters() {
    let semaphore = Semaphore::new(2);
    let mut both = semaphore.try_acquire().unwrap();
    both.merge(semaphore.try_acquire().unwrap());
    let waiters = [(); 2].map(|()| waiting(semaphore.acquire()));
    drop(both);
    let _permits = waiters.map(|waiter| waiter.finish().unwrap());
    assert_eq!(semaphore.available_permits(), 0);
}

#[test]
fn a_newcomer_cannot_overtake_a_woken_waiter() {
    let mutex = Mutex::new(());
    let held = mutex.try_lock().unwrap();
    let first = waiting(mutex.lock());
    drop(held);
    assert!(mutex.try_lock().is_err());
    let second = waiting(mutex.lock());
    drop(first.finish());
    drop(second.finish());
}

#[test]
fn notify_all_wakes_every_waiter_of_a_condvar() {
    let (mutex, condvar) = (Mutex::new(()), Condvar::new());
    condvar.notify_one();
    let waiters = [(); 3].map(|()| waiting(condvar.wait(mutex.try_lock().unwrap())));
    condvar.notify_all();
    for waiter in waiters {
        drop(waiter.finish());
    }
}

#[test]
fn a_mapped_guard_keeps_the_whole_locked() {
    let mutex = Mutex::new(vec![1, 2]);
    let whole = MutexGuard::try_map(mutex.try_lock().unwrap(), |all| all.get_mut(2)).unwrap_err();
    let mut part = MutexGuard::map(whole, |all| &mut all[1..]);
    part[0] = 5;
    assert!(mutex.try_lock().is_err());
    drop(part);

    let lock = RwLock::new(mutex.into_inner());
    let mut part = RwLockWriteGuard::map(lock.try_write().unwrap(), |all| &mut all[0]);
    *part = 4;
    assert!(lock.try_read().is_err());
    drop(part);
    let part = RwLockReadGuard::try_map(lock.try_read().unwrap(), |all| all.get(..2)).unwrap();
    assert!(lock.try_write().is_err());
    assert_eq!(*part, [4, 5]);
}

#[test]
fn a_panic_unlocks() {
    let (mutex, cell) = (Rc::new(Mutex::new(1)), OnceCell::new());
    panic_of(|| mutex.try_lock().map(|_held| panic!("borrowed")));
    panic_of(|| mutex.clone().try_lock_owned().map(|_held| panic!("owned")));
    panic_of(|| at_once(cell.get_or_init(|| async { panic!("making") })));
    assert_eq!(*mutex.try_lock().unwrap(), 1);
    assert_eq!(cell.set(2), Ok(()));
}

#[test]
fn forgetting_a_guard_or_a_waiter_is_a_leak_at_worst() {
    let (mutex, notify) = (Mutex::new(1), fred_sync::Notify::new());
    mem::forget(mutex.try_lock());
    assert!(mutex.try_lock().is_err());
    assert_eq!(mutex.into_inner(), 1);

    let mut forgotten = notify.notified();
    assert!(!std::pin::Pin::new(&mut forgotten).enable());
    mem::forget(forgotten);
    let next = waiting(notify.notified());
    notify.notify_waiters();
    next.finish();
}

#[test]
fn misuse_names_the_remedy() {
    let (first, second) = (Semaphore::new(1), Semaphore::new(1));
    assert!(panic_of(|| Semaphore::new(usize::MAX)).contains("MAX_PERMITS"));
    assert!(panic_of(|| first.add_permits(Semaphore::MAX_PERMITS)).contains("MAX_PERMITS"));
    let merge = || {
        first
            .try_acquire()
            .unwrap()
            .merge(second.try_acquire().unwrap())
    };
    assert!(panic_of(merge).contains("different semaphores"));
    assert_eq!(
        (first.available_permits(), second.available_permits()),
        (1, 1)
    );
    assert!(panic_of(|| RwLock::with_max_readers((), 0)).contains("choose from 1"));
}
