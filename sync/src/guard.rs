//! What the guards of the locks share.

/// Makes a guard print as the value that it guards.
macro_rules! format_as_target {
    ($guard:ty $(, ?$sized:ident)?) => {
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

/// Makes a guard stand for its `value` field, which points to a `T`.
macro_rules! deref_to_value {
    (mut $guard:ty $(, ?$sized:ident)?) => {
        deref_to_value!($guard $(, ?$sized)?);

        impl<T $(: ?$sized)?> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut T {
                &mut self.value
            }
        }
    };
    ($guard:ty $(, ?$sized:ident)?) => {
        impl<T $(: ?$sized)?> std::ops::Deref for $guard {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                &self.value
            }
        }
    };
}

/// Gives an exclusive guard, with the fields `value: RefMut` and `unlock`, its projections.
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

        /// As [`map`](Self::map), but gives the guard back if there is no such part.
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

pub(crate) use {deref_to_value, format_as_target, map_to};

/// Unwraps the value of a lock or of an owned guard. An owned guard cannot borrow from the lock
/// that it owns, so it takes the value out, and puts it back before it unlocks.
#[inline]
pub(crate) fn present<T>(value: Option<T>) -> T {
    value.expect("the value is with whoever holds the lock")
}
