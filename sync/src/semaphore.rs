//! The counting semaphore and its permits.

use std::rc::Rc;
use std::{fmt, mem, ptr};

use crate::permits::{AcquireError, MAX_PERMITS, Permits, TryAcquireError};

/// A store of permits, which limits how many tasks do something at once.
///
/// Tasks get permits in the order in which they asked. So a waiter that needs many holds back those
/// behind it, even if they need few.
///
/// ```
/// # fred_executor::run(async {
/// let connections = fred_sync::Semaphore::new(3);
/// let two = connections.acquire_many(2).await.unwrap();
/// assert!(connections.try_acquire_many(2).is_err());
/// drop(two);
/// assert_eq!(connections.available_permits(), 3);
/// # });
/// ```
pub struct Semaphore {
    permits: Permits,
}

impl Semaphore {
    /// The most permits that a semaphore can have.
    pub const MAX_PERMITS: usize = MAX_PERMITS;

    /// Makes a semaphore with `permits` available.
    ///
    /// # Panics
    /// If that is above [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[track_caller]
    pub const fn new(permits: usize) -> Self {
        Self {
            permits: Permits::new(within_limit(permits), "Semaphore"),
        }
    }

    /// How many permits are neither held nor promised to a waiter.
    pub fn available_permits(&self) -> usize {
        self.permits.available()
    }

    /// Adds permits, which go to the waiters first.
    ///
    /// # Panics
    /// If more than [`MAX_PERMITS`](Self::MAX_PERMITS) would be available.
    #[track_caller]
    pub fn add_permits(&self, count: usize) {
        within_limit(self.available_permits().saturating_add(count));
        self.permits.release(count);
    }

    /// Removes up to `count` of the available permits, and tells how many it removed.
    pub fn forget_permits(&self, count: usize) -> usize {
        self.permits.take_up_to(count)
    }

    /// Waits for a permit. Fails once the semaphore is closed.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    #[inline]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for `count` permits. Fails once the semaphore is closed.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    #[inline]
    pub fn acquire_many(
        &self,
        count: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.permits.acquire(count as usize, move |result| {
            result.map(|()| SemaphorePermit::new(self, count))
        })
    }

    /// Takes a permit if one is available.
    #[inline]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `count` permits if they are all available.
    #[inline]
    pub fn try_acquire_many(&self, count: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.permits.try_acquire(count as usize)?;
        Ok(SemaphorePermit::new(self, count))
    }

    /// Waits for a permit that keeps the `Rc`, and so can move to another task. Fails once the
    /// semaphore is closed.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    pub async fn acquire_owned(self: Rc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.acquire_many_owned(1).await
    }

    /// Waits for `count` permits that keep the `Rc`, and so can move to another task. Fails once
    /// the semaphore is closed.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on whatever it had been granted.
    pub async fn acquire_many_owned(
        self: Rc<Self>,
        count: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.acquire_many(count).await?.forget();
        Ok(OwnedSemaphorePermit::new(self, count))
    }

    /// Takes a permit if one is available. It keeps the `Rc`, and so can move to another task.
    pub fn try_acquire_owned(self: Rc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// Takes `count` permits if they are all available. They keep the `Rc`, and so can move to
    /// another task.
    pub fn try_acquire_many_owned(
        self: Rc<Self>,
        count: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.permits.try_acquire(count as usize)?;
        Ok(OwnedSemaphorePermit::new(self, count))
    }

    /// Closes the semaphore, so that every wait for permits fails, now and later. Permits that are
    /// held stay valid.
    pub fn close(&self) {
        self.permits.close();
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.permits.is_closed()
    }
}

#[track_caller]
const fn within_limit(permits: usize) -> usize {
    assert!(
        permits <= MAX_PERMITS,
        "too many permits: keep a semaphore within `Semaphore::MAX_PERMITS`"
    );
    permits
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// Permits of a [`Semaphore`]. Dropping this returns them.
#[derive(Debug)]
#[must_use = "the permits go back when this is dropped"]
#[clippy::has_significant_drop]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    count: usize,
}

/// Permits of a [`Semaphore`], which they keep alive. Dropping this returns them.
#[derive(Debug)]
#[must_use = "the permits go back when this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedSemaphorePermit {
    semaphore: Rc<Semaphore>,
    count: usize,
}

/// Implements what both kinds of permit have. Each keeps its semaphore as a `$handle`, and shows it
/// as a `$view`.
macro_rules! permit {
    ($permit:ident $(<$lifetime:lifetime>)?, $handle:ty, $view:ty) => {
        impl$(<$lifetime>)? $permit$(<$lifetime>)? {
            #[inline]
            fn new(semaphore: $handle, count: u32) -> Self {
                let count = count as usize;
                Self { semaphore, count }
            }

            /// Drops the permits without returning them, so that the semaphore has that many fewer.
            pub fn forget(mut self) {
                self.count = 0;
            }

            /// Takes over the permits of `other`.
            ///
            /// # Panics
            /// If they belong to another semaphore.
            #[track_caller]
            pub fn merge(&mut self, mut other: Self) {
                assert!(
                    ptr::eq::<Semaphore>(&*self.semaphore, &*other.semaphore),
                    "these permits belong to different semaphores: merge only those of one"
                );
                self.count += mem::take(&mut other.count);
            }

            /// Splits off `count` permits, if there are as many.
            pub fn split(&mut self, count: usize) -> Option<Self> {
                self.count = self.count.checked_sub(count)?;
                let semaphore = Clone::clone(&self.semaphore);
                Some(Self { semaphore, count })
            }

            /// How many permits this holds.
            pub fn num_permits(&self) -> usize {
                self.count
            }

            /// The semaphore that the permits belong to.
            pub fn semaphore(&self) -> $view {
                &self.semaphore
            }
        }

        impl$(<$lifetime>)? Drop for $permit$(<$lifetime>)? {
            #[inline]
            fn drop(&mut self) {
                self.semaphore.permits.release(self.count);
            }
        }
    };
}

permit!(SemaphorePermit<'a>, &'a Semaphore, &'a Semaphore);
permit!(OwnedSemaphorePermit, Rc<Semaphore>, &Rc<Semaphore>);
