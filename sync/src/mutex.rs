//! The lock that one task holds at a time.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use crate::guard::{expect_value, guard_traits, lock_traits, map_to};
use crate::lock::Lock;

/// The error of a `try_` method of a lock that is held, or promised to a waiter.
#[derive(Debug, thiserror::Error)]
#[error("operation would block")]
pub struct TryLockError(pub(crate) ());

/// A lock that gives one task at a time access to a value, and may be held across an `await`.
///
/// Tasks get it in the order in which they asked.
///
/// A panic while it is held unlocks it, and does not poison it. For a value that is never
/// borrowed across an `await`, a `RefCell` is enough.
///
/// ```
/// use std::rc::Rc;
/// use fred_executor::{run, spawn, yield_now};
/// use fred_sync::Mutex;
///
/// run(async {
///     let count = Rc::new(Mutex::new(0));
///     let tasks = [count.clone(), count.clone()].map(|count| {
///         spawn(async move {
///             let mut count = count.lock().await;
///             let seen = *count;
///             yield_now().await;
///             *count = seen + 1;
///         })
///     });
///     for task in tasks {
///         task.await.unwrap();
///     }
///     assert_eq!(*count.lock().await, 2);
/// });
/// ```
pub struct Mutex<T> {
    lock: Lock,
    value: RefCell<Option<T>>,
}

impl<T> Mutex<T> {
    /// Makes an unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self {
            lock: Lock::new("Mutex"),
            value: RefCell::new(Some(value)),
        }
    }

    /// Waits for the lock, and returns a guard that unlocks when it is dropped.
    ///
    /// A task that already holds the lock waits for ever.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If it had been granted the lock, the next waiter
    /// gets it.
    #[inline]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        self.lock.acquire(|| self.guard())
    }

    /// Takes the lock if it is free.
    #[inline]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        self.lock.try_acquire()?;
        Ok(self.guard())
    }

    /// Waits for the lock, and returns a guard that keeps the `Rc`, and so can move to another
    /// task.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If it had been granted the lock, the next waiter
    /// gets it.
    pub async fn lock_owned(self: Rc<Self>) -> OwnedMutexGuard<T> {
        self.lock.acquire(|| {}).await;
        self.owned_guard()
    }

    /// Takes the lock if it is free, and returns a guard that keeps the `Rc`, and so can move to
    /// another task.
    pub fn try_lock_owned(self: Rc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        self.lock.try_acquire()?;
        Ok(self.owned_guard())
    }

    /// Borrows the value mutably. That needs no locking, as nobody else can reach the mutex.
    pub fn get_mut(&mut self) -> &mut T {
        expect_value(self.value.get_mut().as_mut())
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        expect_value(self.value.into_inner())
    }

    #[inline(always)]
    fn guard(&self) -> MutexGuard<'_, T> {
        self.lock.set_holder();
        MutexGuard {
            value: RefMut::map(self.value.borrow_mut(), |value| {
                expect_value(value.as_mut())
            }),
            unlock: Unlock(&self.lock),
            mutex: self,
        }
    }

    fn owned_guard(self: Rc<Self>) -> OwnedMutexGuard<T> {
        OwnedMutexGuard {
            value: self.value.take(),
            mutex: self,
        }
    }
}

lock_traits!(Mutex, try_lock);

/// Unlocks when it is dropped. A guard declares it after its borrow of the value, so that the
/// borrow has ended when the next waiter wakes.
struct Unlock<'a>(&'a Lock);

impl Drop for Unlock<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Access to the value of a [`Mutex`]. Dropping it unlocks.
#[must_use = "the mutex unlocks when this is dropped"]
#[clippy::has_significant_drop]
pub struct MutexGuard<'a, T> {
    value: RefMut<'a, T>,
    unlock: Unlock<'a>,
    mutex: &'a Mutex<T>,
}

impl<'a, T> MutexGuard<'a, T> {
    map_to!(MappedMutexGuard);

    /// The mutex that this guard locks.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.mutex
    }
}

guard_traits!(mut MutexGuard<'_, T>);

/// Access to a part of the value of a [`Mutex`]. Dropping it unlocks.
#[must_use = "the mutex unlocks when this is dropped"]
#[clippy::has_significant_drop]
pub struct MappedMutexGuard<'a, T: ?Sized> {
    value: RefMut<'a, T>,
    unlock: Unlock<'a>,
}

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    map_to!(MappedMutexGuard);
}

guard_traits!(mut MappedMutexGuard<'_, T>, ?Sized);

/// Access to the value of a [`Mutex`], through a guard that keeps the mutex alive. Dropping it
/// unlocks.
///
/// The value moves into the guard and back, so box a large one.
#[must_use = "the mutex unlocks when this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedMutexGuard<T> {
    value: Option<T>,
    mutex: Rc<Mutex<T>>,
}

impl<T> OwnedMutexGuard<T> {
    /// The mutex that this guard locks.
    pub fn mutex(this: &Self) -> &Rc<Mutex<T>> {
        &this.mutex
    }
}

guard_traits!(OwnedMutexGuard<T>; |this|
    expect_value(this.value.as_ref()),
    expect_value(this.value.as_mut())
);

impl<T> Drop for OwnedMutexGuard<T> {
    fn drop(&mut self) {
        self.mutex.value.replace(self.value.take());
        self.mutex.lock.release();
    }
}
