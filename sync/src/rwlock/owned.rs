//! The guards that keep their lock alive.

use std::rc::Rc;

use super::{RwLock, unique_mut};
use crate::guard::{expect_value, guard_traits};

struct Unlock<T> {
    lock: Rc<RwLock<T>>,
    permits: usize,
}

impl<T> Drop for Unlock<T> {
    fn drop(&mut self) {
        self.lock.permits.release(self.permits);
    }
}

/// Shared access to the value of a [`RwLock`], which it keeps alive, until it is dropped.
#[must_use = "the lock is released when this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T> {
    // This field is dropped first, so that a writer that wakes finds the `Rc` unique.
    value: Rc<T>,
    unlock: Unlock<T>,
}

impl<T> OwnedRwLockReadGuard<T> {
    pub(super) fn new(lock: Rc<RwLock<T>>) -> Self {
        let value = expect_value(lock.value.borrow().clone());
        let unlock = Unlock { lock, permits: 1 };
        Self { value, unlock }
    }

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        &this.unlock.lock
    }
}

guard_traits!(OwnedRwLockReadGuard<T>);

/// Exclusive access to the value of a [`RwLock`], which it keeps alive, until it is dropped.
#[must_use = "the lock is released when this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T> {
    value: Option<Rc<T>>,
    unlock: Unlock<T>,
}

impl<T> OwnedRwLockWriteGuard<T> {
    pub(super) fn new(lock: Rc<RwLock<T>>) -> Self {
        let (value, permits) = (lock.value.take(), lock.max_readers);
        let unlock = Unlock { lock, permits };
        Self { value, unlock }
    }

    /// Turns exclusive access into shared access, with no writer in between.
    pub fn downgrade(mut self) -> OwnedRwLockReadGuard<T> {
        let value = expect_value(self.value.clone());
        let lock = Rc::clone(&self.unlock.lock);
        self.unlock.permits -= 1;
        let unlock = Unlock { lock, permits: 1 };
        OwnedRwLockReadGuard { value, unlock }
    }

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        &this.unlock.lock
    }
}

guard_traits!(OwnedRwLockWriteGuard<T>; |this|
    expect_value(this.value.as_deref()),
    unique_mut(&mut this.value)
);

impl<T> Drop for OwnedRwLockWriteGuard<T> {
    fn drop(&mut self) {
        self.unlock.lock.value.replace(self.value.take());
    }
}
