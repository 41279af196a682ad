//! The guards that borrow their lock. In each, the borrow of the value comes first, so that it has
//! ended when the next waiter wakes.

use std::cell::{Ref, RefMut};
use std::mem;

use super::{RwLock, unique_mut};
use crate::guard::{expect_value, guard_traits, map_to};
use crate::permits::Permits;

struct UnlockRead<'a>(&'a Permits);

impl Drop for UnlockRead<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.release(1);
    }
}

struct UnlockWrite<'a>(&'a Permits, usize);

impl Drop for UnlockWrite<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.release_all(self.1);
    }
}

/// Shared access to the value of a [`RwLock`], until it is dropped.
#[must_use = "the lock is released when this is dropped"]
#[clippy::has_significant_drop]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    value: Ref<'a, T>,
    unlock: UnlockRead<'a>,
}

impl<'a, T> RwLockReadGuard<'a, T> {
    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>) -> Self {
        Self {
            value: Ref::map(lock.value.borrow(), |value| expect_value(value.as_deref())),
            unlock: UnlockRead(&lock.permits),
        }
    }
}

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    /// Narrows the guard to a part of the value. The whole stays locked.
    pub fn map<F, U: ?Sized>(this: Self, part: F) -> RwLockReadGuard<'a, U>
    where
        F: FnOnce(&T) -> &U,
    {
        RwLockReadGuard {
            value: Ref::map(this.value, part),
            unlock: this.unlock,
        }
    }

    /// Narrows the guard to a part of the value, or gives the guard back if `part` returns `None`.
    pub fn try_map<F, U: ?Sized>(this: Self, part: F) -> Result<RwLockReadGuard<'a, U>, Self>
    where
        F: FnOnce(&T) -> Option<&U>,
    {
        let unlock = this.unlock;
        match Ref::filter_map(this.value, part) {
            Ok(value) => Ok(RwLockReadGuard { value, unlock }),
            Err(value) => Err(Self { value, unlock }),
        }
    }
}

guard_traits!(RwLockReadGuard<'_, T>, ?Sized);

/// Exclusive access to the value of a [`RwLock`], until it is dropped.
#[must_use = "the lock is released when this is dropped"]
#[clippy::has_significant_drop]
pub struct RwLockWriteGuard<'a, T> {
    value: RefMut<'a, T>,
    unlock: UnlockWrite<'a>,
    lock: &'a RwLock<T>,
}

impl<'a, T> RwLockWriteGuard<'a, T> {
    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>) -> Self {
        lock.permits.set_holder();
        Self {
            value: RefMut::map(lock.value.borrow_mut(), unique_mut),
            unlock: UnlockWrite(&lock.permits, lock.max_readers),
            lock,
        }
    }

    map_to!(RwLockMappedWriteGuard);

    /// Turns exclusive access into shared access, with no writer in between.
    pub fn downgrade(self) -> RwLockReadGuard<'a, T> {
        drop(self.value);
        mem::forget(self.unlock);
        let guard = RwLockReadGuard::new(self.lock);
        self.lock.permits.clear_holder();
        self.lock.permits.release(self.lock.max_readers - 1);
        guard
    }
}

guard_traits!(mut RwLockWriteGuard<'_, T>);

/// Exclusive access to a part of the value of a [`RwLock`], until it is dropped.
#[must_use = "the lock is released when this is dropped"]
#[clippy::has_significant_drop]
pub struct RwLockMappedWriteGuard<'a, T: ?Sized> {
    value: RefMut<'a, T>,
    unlock: UnlockWrite<'a>,
}

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    map_to!(RwLockMappedWriteGuard);
}

guard_traits!(mut RwLockMappedWriteGuard<'_, T>, ?Sized);
