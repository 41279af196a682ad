//! The guards that keep their lock alive.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::{RwLock, unshared};
use crate::guard::{deref_to_value, format_as_target, present};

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
    // First, so that a writer that wakes finds the value unshared.
    value: Rc<T>,
    unlock: Unlock<T>,
}

impl<T> OwnedRwLockReadGuard<T> {
    pub(super) fn new(lock: Rc<RwLock<T>>) -> Self {
        let value = present(lock.value.borrow().clone());
        let unlock = Unlock { lock, permits: 1 };
        Self { value, unlock }
    }

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        &this.unlock.lock
    }
}

deref_to_value!(OwnedRwLockReadGuard<T>);
format_as_target!(OwnedRwLockReadGuard<T>);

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
        let value = present(self.value.clone());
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

impl<T> Deref for OwnedRwLockWriteGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        present(self.value.as_deref())
    }
}

impl<T> DerefMut for OwnedRwLockWriteGuard<T> {
    fn deref_mut(&mut self) -> &mut T {
        unshared(&mut self.value)
    }
}

impl<T> Drop for OwnedRwLockWriteGuard<T> {
    fn drop(&mut self) {
        self.unlock.lock.value.replace(self.value.take());
    }
}

format_as_target!(OwnedRwLockWriteGuard<T>);
