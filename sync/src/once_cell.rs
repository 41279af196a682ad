//! A value that is made once, by a future.

use std::convert::Infallible;
use std::{cell, fmt};

use fred_executor::task::coop;

use crate::permits::Permits;

/// A cell whose value is made once, by an async function.
///
/// One task at a time tries to make the value, while the others wait.
///
/// ```
/// # fred_executor::run(async {
/// let cell = fred_sync::OnceCell::new();
/// assert_eq!(*cell.get_or_init(|| async { 1 }).await, 1);
/// assert_eq!(*cell.get_or_init(|| async { 2 }).await, 1);
/// # });
/// ```
pub struct OnceCell<T> {
    value: cell::OnceCell<T>,
    /// The task that makes the value holds the only permit, and closes this to wake all the others.
    init_lock: Permits,
}

/// Why [`OnceCell::set`] failed, with the value that it was given.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError<T> {
    /// The cell has a value.
    #[error("the cell is already initialized")]
    AlreadyInitializedError(T),
    /// A task is making the value.
    #[error("the cell is being initialized")]
    InitializingError(T),
}

impl<T> SetError<T> {
    /// Whether the cell had a value.
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether a task was making the value.
    pub fn is_initializing_err(&self) -> bool {
        matches!(self, Self::InitializingError(_))
    }
}

struct InitGuard<'a>(&'a Permits);

impl Drop for InitGuard<'_> {
    fn drop(&mut self) {
        self.0.release_all(1);
    }
}

impl<T> OnceCell<T> {
    /// Makes an empty cell.
    pub const fn new() -> Self {
        Self {
            value: cell::OnceCell::new(),
            init_lock: Permits::new(1, "OnceCell"),
        }
    }

    /// Makes a cell that holds `value`, if that is `Some`.
    pub fn new_with(value: Option<T>) -> Self {
        Self {
            value: value.map(cell::OnceCell::from).unwrap_or_default(),
            ..Self::new()
        }
    }

    /// Whether it has a value.
    pub fn initialized(&self) -> bool {
        self.get().is_some()
    }

    /// Borrows the value, if the cell has one.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Borrows the value mutably, if the cell has one.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut()
    }

    /// Puts `value` in the cell, unless it has one or a task is making one.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        if !self.initialized() && self.init_lock.available() == 0 {
            return Err(SetError::InitializingError(value));
        }
        let set = self.value.set(value);
        set.map_err(SetError::AlreadyInitializedError)
    }

    /// Returns the value, and first calls `make` for it if the cell is empty.
    ///
    /// If another task is making the value, this waits for that task. A `make` that waits for this
    /// same cell deadlocks.
    ///
    /// # Cancel safety
    /// If the future is dropped or `make` panics, the cell stays empty and the next waiter tries.
    pub async fn get_or_init<F, Fut>(&self, make: F) -> &T
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        let make = || async { Ok::<_, Infallible>(make().await) };
        let Ok(value) = self.get_or_try_init(make).await;
        value
    }

    /// Returns the value, and first calls `make` for it if the cell is empty, or returns the error
    /// of `make`.
    ///
    /// After an error the cell stays empty, and the next waiter tries.
    ///
    /// # Cancel safety
    /// If the future is dropped or `make` panics, the cell stays empty and the next waiter tries.
    pub async fn get_or_try_init<E, F, Fut>(&self, make: F) -> Result<&T, E>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        if let Some(value) = self.get() {
            coop::consume_budget().await;
            return Ok(value);
        }
        let guard = |acquired: Result<(), _>| acquired.map(|()| InitGuard(&self.init_lock));
        let _guard = self.init_lock.acquire(1, guard).await;
        if let Some(value) = self.get() {
            return Ok(value);
        }
        self.init_lock.set_holder();
        let value = make().await?;
        let value = self.value.get_or_init(|| value);
        self.init_lock.close();
        Ok(value)
    }

    /// Takes the value out.
    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    /// Takes the value out, and leaves the cell empty.
    pub fn take(&mut self) -> Option<T> {
        std::mem::take(self).into_inner()
    }
}

impl<T> Default for OnceCell<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for OnceCell<T> {
    fn from(value: T) -> Self {
        Self::new_with(Some(value))
    }
}

impl<T: Clone> Clone for OnceCell<T> {
    fn clone(&self) -> Self {
        Self::new_with(self.get().cloned())
    }
}

impl<T: PartialEq> PartialEq for OnceCell<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for OnceCell<T> {}

impl<T: fmt::Debug> fmt::Debug for OnceCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.get();
        f.debug_struct("OnceCell").field("value", &value).finish()
    }
}
