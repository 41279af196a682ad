//! The lock that many readers or one writer hold.

mod borrowed;
mod owned;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::borrowed::{RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard};
pub use self::owned::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};
use crate::TryLockError;
use crate::guard::{expect_value, lock_traits};
use crate::permits::Permits;

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, which may be held across an `await`.
///
/// Tasks get it in the order in which they asked, so a reader waits behind a waiting writer, and a
/// task that reads twice can deadlock. A panic while it is held does not poison it.
///
/// ```
/// # fred_executor::run(async {
/// let lock = fred_sync::RwLock::new(1);
/// let (first, second) = (lock.read().await, lock.read().await);
/// assert!(lock.try_write().is_err());
/// drop((first, second));
/// *lock.write().await += 1;
/// assert_eq!(lock.into_inner(), 2);
/// # });
/// ```
pub struct RwLock<T> {
    /// A reader takes one permit, and a writer takes them all.
    permits: Permits,
    max_readers: usize,
    /// Owned read guards share the `Rc`.
    value: RefCell<Option<Rc<T>>>,
}

impl<T> RwLock<T> {
    /// Makes an unlocked lock.
    pub fn new(value: T) -> Self {
        Self::with_max_readers(value, MAX_READERS)
    }

    /// Makes an unlocked lock that admits `max_readers` at a time.
    ///
    /// # Panics
    /// If `max_readers` is zero or above `u32::MAX >> 3`.
    #[track_caller]
    pub fn with_max_readers(value: T, max_readers: u32) -> Self {
        assert!(
            (1..=MAX_READERS).contains(&max_readers),
            "a RwLock cannot admit {max_readers} readers: choose from 1 to {MAX_READERS}"
        );
        Self {
            permits: Permits::new(max_readers as usize, "RwLock"),
            max_readers: max_readers as usize,
            value: RefCell::new(Some(Rc::new(value))),
        }
    }

    /// Waits for shared access.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    #[inline]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        self.permits.acquire(1, |_| RwLockReadGuard::new(self))
    }

    /// Waits for exclusive access.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and lets in the readers that it held back.
    #[inline]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        self.permits
            .acquire(self.max_readers, |_| RwLockWriteGuard::new(self))
    }

    /// Takes shared access if no writer holds the lock or waits for it.
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        self.try_acquire(1).map(|()| RwLockReadGuard::new(self))
    }

    /// Takes exclusive access if the lock is free.
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        self.try_acquire(self.max_readers)?;
        Ok(RwLockWriteGuard::new(self))
    }

    /// Waits for shared access, and returns a guard that keeps the `Rc`, and so can move to another
    /// task.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    pub async fn read_owned(self: Rc<Self>) -> OwnedRwLockReadGuard<T> {
        self.permits.acquire(1, drop).await;
        OwnedRwLockReadGuard::new(self)
    }

    /// Waits for exclusive access, and returns a guard that keeps the `Rc`, and so can move to
    /// another task.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and lets in the readers that it held back.
    pub async fn write_owned(self: Rc<Self>) -> OwnedRwLockWriteGuard<T> {
        self.permits.acquire(self.max_readers, drop).await;
        OwnedRwLockWriteGuard::new(self)
    }

    /// Takes shared access if no writer holds the lock or waits for it. The guard keeps the `Rc`,
    /// and so can move to another task.
    pub fn try_read_owned(self: Rc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        self.try_acquire(1)?;
        Ok(OwnedRwLockReadGuard::new(self))
    }

    /// Takes exclusive access if the lock is free. The guard keeps the `Rc`, and so can move to
    /// another task.
    pub fn try_write_owned(self: Rc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        self.try_acquire(self.max_readers)?;
        Ok(OwnedRwLockWriteGuard::new(self))
    }

    /// Borrows the value mutably. That needs no locking, as nobody else can reach the lock.
    pub fn get_mut(&mut self) -> &mut T {
        unique_mut(self.value.get_mut())
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        expect_value(self.value.into_inner().and_then(Rc::into_inner))
    }

    fn try_acquire(&self, count: usize) -> Result<(), TryLockError> {
        let acquired = self.permits.try_acquire(count);
        acquired.map_err(|_| TryLockError(()))
    }
}

/// The value, for a caller that has excluded all readers, so that the `Rc` is unique.
#[inline]
fn unique_mut<T>(value: &mut Option<Rc<T>>) -> &mut T {
    expect_value(value.as_mut().and_then(Rc::get_mut))
}

lock_traits!(RwLock, try_read);
