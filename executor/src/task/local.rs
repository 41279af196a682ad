//! Values that belong to one task, as `errno` belongs to one thread.
//!
//! A scope owns its value, and lends it to a thread-local for the length of each poll. So the
//! executor knows nothing about task-locals, and a task that uses none pays nothing.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use pin_project_lite::pin_project;

/// Declares task-local variables: statics that have a separate value in each task.
///
/// Each is a [`LocalKey`](crate::task::LocalKey).
///
/// A key has a value only inside [`scope`](crate::task::LocalKey::scope) or
/// [`sync_scope`](crate::task::LocalKey::sync_scope). Spawned tasks do not inherit it.
///
/// ```
/// use std::cell::Cell;
///
/// use fred_executor::{run, spawn, task_local, yield_now};
///
/// task_local! {
///     static ERRNO: Cell<i32>;
/// }
///
/// async fn fail_with(code: i32) -> i32 {
///     ERRNO.with(|errno| errno.set(code));
///     yield_now().await;
///     ERRNO.with(Cell::get)
/// }
///
/// run(async {
///     let first = spawn(ERRNO.scope(Cell::new(0), fail_with(2)));
///     let second = spawn(ERRNO.scope(Cell::new(0), fail_with(13)));
///     assert_eq!((first.await.unwrap(), second.await.unwrap()), (2, 13));
/// });
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $value:ty);* $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::task::LocalKey<$value> = {
            ::std::thread_local! {
                static __LENT: ::std::cell::RefCell<::std::option::Option<$value>> =
                    const { ::std::cell::RefCell::new(::std::option::Option::None) };
            }
            $crate::task::LocalKey::__new(::std::stringify!($name), __LENT)
        };
    )*};
}

/// The key to a task-local value, declared with [`task_local!`](crate::task_local).
pub struct LocalKey<T: 'static> {
    name: &'static str,
    lent: thread::LocalKey<RefCell<Option<T>>>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new(name: &'static str, lent: thread::LocalKey<RefCell<Option<T>>>) -> Self {
        Self { name, lent }
    }

    /// Wraps `future`, so that the key has `value` whenever that is polled or dropped.
    ///
    /// An inner scope hides an outer one.
    ///
    /// # Panics
    ///
    /// The returned future panics if it is polled inside this key's [`with`](Self::with) or
    /// [`try_with`](Self::try_with).
    pub fn scope<F: Future>(&'static self, value: T, future: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture {
            key: self,
            value: Some(value),
            future: Some(future),
            pinned: PhantomPinned,
        }
    }

    /// Calls `body`, and gives the key `value` until that returns.
    ///
    /// # Panics
    ///
    /// Inside this key's [`with`](Self::with) or [`try_with`](Self::try_with).
    #[track_caller]
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, body: F) -> R {
        let mut value = Some(value);
        let _loan = self.lend_or_panic(&mut value);
        body()
    }

    /// Calls `read` with the value of the innermost scope.
    ///
    /// # Panics
    ///
    /// Outside every scope of this key. [`try_with`](Self::try_with) returns an error instead.
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, read: F) -> R {
        match self.try_with(read) {
            Ok(result) => result,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `read` with the value of the innermost scope.
    ///
    /// # Errors
    ///
    /// Outside every scope of this key.
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, read: F) -> Result<R, AccessError> {
        let result = self.lent.try_with(|lent| lent.borrow().as_ref().map(read));
        result.ok().flatten().ok_or(AccessError { key: self.name })
    }

    /// Returns a clone of the value of the innermost scope.
    ///
    /// # Panics
    ///
    /// Outside every scope of this key. [`try_get`](Self::try_get) returns an error instead.
    #[track_caller]
    pub fn get(&'static self) -> T
    where
        T: Clone,
    {
        self.with(T::clone)
    }

    /// Returns a clone of the value of the innermost scope.
    ///
    /// # Errors
    ///
    /// Outside every scope of this key.
    pub fn try_get(&'static self) -> Result<T, AccessError>
    where
        T: Clone,
    {
        self.try_with(T::clone)
    }

    /// Exchanges `value` with the thread's, or says why that cannot be done now.
    fn swap(&'static self, value: &mut Option<T>) -> Result<(), &'static str> {
        let swapped = self.lent.try_with(|lent| {
            lent.try_borrow_mut()
                .map(|mut lent| std::mem::swap(&mut *lent, value))
        });
        match swapped {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err("inside its own `with`: copy the value out with `get` first"),
            Err(_) => {
                Err("while the thread's locals are destroyed: do this before the thread ends")
            }
        }
    }

    fn lend<'a>(&'static self, value: &'a mut Option<T>) -> Result<Loan<'a, T>, &'static str> {
        self.swap(value)?;
        Ok(Loan {
            key: self,
            outer: value,
        })
    }

    #[track_caller]
    fn lend_or_panic<'a>(&'static self, value: &'a mut Option<T>) -> Loan<'a, T> {
        match self.lend(value) {
            Ok(loan) => loan,
            Err(why) => panic!("cannot enter a scope of task-local `{}` {why}", self.name),
        }
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalKey").field(&self.name).finish()
    }
}

/// Takes a scope's value back from the thread when dropped, also on a panic.
struct Loan<'a, T: 'static> {
    key: &'static LocalKey<T>,
    outer: &'a mut Option<T>,
}

impl<T: 'static> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        self.key
            .swap(self.outer)
            .expect("a borrow that starts inside a scope ends inside it");
    }
}

pin_project! {
    /// A future with a task-local value, returned by [`LocalKey::scope`].
    ///
    /// Dropping it drops the inner future first, whose destructors can still read the value.
    /// It is as cancel safe as the inner future.
    #[must_use = "futures do nothing unless awaited or spawned"]
    pub struct TaskLocalFuture<T, F>
    where
        T: 'static,
    {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
        #[pin]
        pinned: PhantomPinned,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                // If the value cannot be lent, the future must still be dropped.
                let _loan = this.key.lend(this.value);
                this.future.set(None);
            }
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value out, for example after the future has finished.
    ///
    /// From then on the key has no value inside this scope, and further calls return `None`.
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let _loan = this.key.lend_or_panic(this.value);
        let future = this.future.as_mut().as_pin_mut();
        let poll = future
            .expect("a task-local scope was polled after it finished")
            .poll(cx);
        if poll.is_ready() {
            this.future.set(None);
        }
        poll
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskLocalFuture")
            .field("key", &self.key.name)
            .field("value", &self.value)
            .finish_non_exhaustive()
    }
}

/// The error of reading a task-local outside every scope of its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "task-local `{key}` has no value here: wrap the future in `{key}.scope(value, future)` \
     (a spawned task does not inherit its parent's)"
)]
pub struct AccessError {
    key: &'static str,
}
