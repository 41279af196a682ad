//! What `Mutex` and `RwLock`, and their guards, share.

/// Implements `Default`, `From` and `Debug` for a lock. `Debug` reads the value with `$try_lock`.
macro_rules! lock_traits {
    ($lock:ident, $try_lock:ident) => {
        impl<T: Default> Default for $lock<T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: std::fmt::Debug> std::fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut lock = f.debug_struct(stringify!($lock));
                match self.$try_lock() {
                    Ok(value) => lock.field("data", &value),
                    Err(_) => lock.field("data", &format_args!("<locked>")),
                };
                lock.finish()
            }
        }
    };
}

/// Makes a guard dereference to, and print as, the value that it guards. The short forms are for a
/// guard whose `value` field points to that value.
macro_rules! guard_traits {
    (mut $guard:ty $(, ?$sized:ident)?) => {
        guard_traits!($guard $(, ?$sized)?; |this| &this.value, &mut this.value);
    };
    ($guard:ty $(, ?$sized:ident)?) => {
        guard_traits!($guard $(, ?$sized)?; |this| &this.value);
    };
    ($guard:ty $(, ?$sized:ident)?; |$this:ident| $get:expr, $get_mut:expr) => {
        guard_traits!($guard $(, ?$sized)?; |$this| $get);

        impl<T $(: ?$sized)?> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut T {
                let $this = self;
                $get_mut
            }
        }
    };
    ($guard:ty $(, ?$sized:ident)?; |$this:ident| $get:expr) => {
        impl<T $(: ?$sized)?> std::ops::Deref for $guard {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                let $this = self;
                $get
            }
        }

        impl<T: std::fmt::Debug $(+ ?$sized)?> std::fmt::Debug for $guard {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&**self, f)
            }
        }

        impl<T: std::fmt::Display $(+ ?$sized)?> std::fmt::Display for $guard {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&**self, f)
            }
        }
    };
}

/// Defines `map` and `try_map` for an exclusive guard with the fields `value: RefMut` and `unlock`.
macro_rules! map_to {
    ($mapped:ident) => {
        /// Narrows the guard to a part of the value. The whole stays locked.
        pub fn map<U: ?Sized, F>(this: Self, part: F) -> $mapped<'a, U>
        where
            F: FnOnce(&mut T) -> &mut U,
        {
            $mapped {
                value: std::cell::RefMut::map(this.value, part),
                unlock: this.unlock,
            }
        }

        /// Narrows the guard to a part of the value, or gives the guard back if `part` returns
        /// `None`.
        pub fn try_map<U: ?Sized, F>(this: Self, part: F) -> Result<$mapped<'a, U>, Self>
        where
            F: FnOnce(&mut T) -> Option<&mut U>,
        {
            match std::cell::RefMut::filter_map(this.value, part) {
                Ok(value) => Ok($mapped {
                    value,
                    unlock: this.unlock,
                }),
                Err(value) => Err(Self { value, ..this }),
            }
        }
    };
}

pub(crate) use {guard_traits, lock_traits, map_to};

/// Unwraps the value of a lock or of an owned guard. An owned guard cannot borrow from the lock
/// that it owns, so it takes the value out, and puts it back before it unlocks.
#[inline]
pub(crate) fn expect_value<T>(value: Option<T>) -> T {
    value.expect("the value is with whoever holds the lock")
}
