//! A value that is set once, and that tasks can wait for.

use std::cell::OnceCell;
use std::fmt;

use fred_executor::WaitQueue;

use crate::wait;

/// A cell that is written once, with [`set`](Self::set), while any number of tasks wait for it.
///
/// ```
/// use std::rc::Rc;
///
/// # fred_executor::run(async {
/// let port = Rc::new(fred_sync::SetOnce::new());
/// let shared = Rc::clone(&port);
/// fred_executor::spawn(async move { shared.set(8080).unwrap() });
/// assert_eq!(*port.wait().await, 8080);
/// # });
/// ```
pub struct SetOnce<T> {
    value: OnceCell<T>,
    waiters: WaitQueue,
}

/// The error of [`SetOnce::set`] on a cell that has a value. It hands the new value back.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the cell is already set")]
pub struct SetOnceError<T>(pub T);

impl<T> SetOnce<T> {
    /// Makes an empty cell.
    pub const fn new() -> Self {
        Self {
            value: OnceCell::new(),
            waiters: WaitQueue::labelled("SetOnce"),
        }
    }

    /// Makes a cell that holds `value`, if that is `Some`.
    pub fn new_with(value: Option<T>) -> Self {
        Self {
            value: value.map(OnceCell::from).unwrap_or_default(),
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

    /// Puts `value` in the cell and wakes every waiter, or fails if the cell has a value already.
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        self.value.set(value).map_err(SetOnceError)?;
        self.waiters.wake_all();
        Ok(())
    }

    /// Waits until the cell has a value, and borrows it.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub async fn wait(&self) -> &T {
        wait::until(&self.waiters, || self.initialized()).await;
        self.get().expect("the wait ends only once it is set")
    }

    /// Takes the value out.
    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }
}

impl<T> Default for SetOnce<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for SetOnce<T> {
    fn from(value: T) -> Self {
        Self::new_with(Some(value))
    }
}

impl<T: Clone> Clone for SetOnce<T> {
    fn clone(&self) -> Self {
        Self::new_with(self.get().cloned())
    }
}

impl<T: PartialEq> PartialEq for SetOnce<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for SetOnce<T> {}

impl<T: fmt::Debug> fmt::Debug for SetOnce<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.get();
        f.debug_struct("SetOnce").field("value", &value).finish()
    }
}
