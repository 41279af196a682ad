//! Locks, held across pauses only, so that they form no cycle.

use std::cell::Cell;
use std::rc::Rc;

use fred_sync::{Condvar, Mutex, Notify, OnceCell, RwLock, Semaphore};

use super::Actor;
use super::pauses::pause;
use crate::census::{Activity, Doing};
use crate::ledger::Tracked;
use crate::spawning::{Caller, shelve, start};
use crate::world::{one_in, world};

pub const MUTEX: &str = "Mutex";
pub const RWLOCK: &str = "RwLock";
pub const SEMAPHORE: &str = "Semaphore";
pub const ONCE_CELL: &str = "OnceCell";

const PERMITS: u32 = 3;

pub struct Locks {
    mutex: Rc<Mutex<Room>>,
    rwlock: RwLock<Room>,
    semaphore: Semaphore,
    behind_semaphore: Room,
    condvar: Condvar,
}

impl Locks {
    pub fn new() -> Self {
        Self {
            mutex: Rc::new(Mutex::new(Room::new(1))),
            rwlock: RwLock::new(Room::new(u32::MAX)),
            semaphore: Semaphore::new(PERMITS as usize),
            behind_semaphore: Room::new(PERMITS),
            condvar: Condvar::new(),
        }
    }

    pub fn assert_free(&self) {
        assert!(self.mutex.try_lock().is_ok(), "the mutex stayed locked");
        assert!(self.rwlock.try_write().is_ok(), "the lock stayed held");
        assert_eq!(self.semaphore.available_permits(), PERMITS as usize);
    }
}

/// Counts the places left in what a lock guards.
struct Room(Cell<u32>);

impl Room {
    fn new(places: u32) -> Self {
        Self(Cell::new(places))
    }

    async fn occupy(&self, places: u32, actor: Actor) {
        let left = self.0.get().checked_sub(places);
        self.0.set(left.expect("a lock let too many in"));
        let _leave = OnDrop(|| self.0.update(|left| left + places));
        pause(actor).await;
    }

    /// As `occupy`, behind a guard whose holder dumps must name.
    async fn hold(&self, label: &'static str, places: u32, actor: Actor) {
        let _holding = Doing::new(actor.serial, Activity::Holding(label));
        self.occupy(places, actor).await;
    }
}

async fn acquire<F: Future>(label: &'static str, actor: Actor, future: F) -> F::Output {
    let _acquiring = Doing::new(actor.serial, Activity::Acquiring(label));
    future.await
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

pub async fn hold_mutex(actor: Actor) {
    let mutex = Rc::clone(&world().locks.mutex);
    match one_in(3) {
        true => {
            let guard = acquire(MUTEX, actor, mutex.lock_owned()).await;
            guard.occupy(1, actor).await;
        }
        false => {
            let guard = acquire(MUTEX, actor, mutex.lock()).await;
            guard.hold(MUTEX, 1, actor).await;
        }
    }
}

pub async fn hold_rwlock(actor: Actor) {
    let lock = &world().locks.rwlock;
    if one_in(2) {
        let guard = acquire(RWLOCK, actor, lock.read()).await;
        return guard.occupy(1, actor).await;
    }
    let guard = acquire(RWLOCK, actor, lock.write()).await;
    guard.hold(RWLOCK, u32::MAX, actor).await;
    if one_in(2) {
        guard.downgrade().occupy(1, actor).await;
    }
}

pub async fn hold_permits(actor: Actor) {
    let (locks, count) = (&world().locks, fastrand::u32(1..=PERMITS));
    let _permits = acquire(SEMAPHORE, actor, locks.semaphore.acquire_many(count))
        .await
        .unwrap();
    locks.behind_semaphore.occupy(count, actor).await;
}

/// Gives a flag that a new task sets before it calls `announce`, however it ends.
fn set_later(announce: impl Fn() + 'static) -> Rc<Cell<bool>> {
    let flag = Rc::new(Cell::new(false));
    let shared = Rc::clone(&flag);
    let setter = OnDrop(move || {
        shared.set(true);
        announce();
    });
    start(Caller::Inside, |actor| async move {
        let _setter = setter;
        pause(actor).await;
    });
    flag
}

pub async fn wait_on_condvar(actor: Actor) {
    let is_set = set_later(|| world().locks.condvar.notify_all());
    let locks = &world().locks;
    let mut guard = acquire(MUTEX, actor, locks.mutex.lock()).await;
    while !is_set.get() {
        guard = acquire(MUTEX, actor, locks.condvar.wait(guard)).await;
    }
    guard.hold(MUTEX, 1, actor).await;
}

pub async fn wait_for_notice(_: Actor) {
    let notify = Rc::new(Notify::new());
    let shared = Rc::clone(&notify);
    let is_set = set_later(move || shared.notify_one());
    notify.notified().await;
    assert!(is_set.get(), "a notice came from nowhere");
}

pub async fn race_to_initialise(actor: Actor) {
    let shared = Rc::new((OnceCell::new(), Room::new(1)));
    let initialise = |actor| {
        let shared = Rc::clone(&shared);
        async move {
            let (cell, room) = &*shared;
            let make = || async {
                room.hold(ONCE_CELL, 1, actor).await;
                Tracked::new("a cell's value")
            };
            acquire(ONCE_CELL, actor, cell.get_or_init(make)).await;
        }
    };
    shelve(start(Caller::Inside, initialise));
    initialise(actor).await;
}
