//! What the senders and receivers of all channels share.

use std::cell::Cell;

/// How many handles of one kind a channel has.
pub(crate) struct HandleCount(Cell<usize>);

impl HandleCount {
    #[inline]
    pub const fn new(handles: usize) -> Self {
        Self(Cell::new(handles))
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.0.get()
    }

    #[inline]
    pub fn add(&self) {
        self.0.update(|handles| handles + 1);
    }

    /// Counts one handle fewer, and tells whether it was the last.
    #[inline]
    pub fn remove(&self) -> bool {
        self.0.update(|handles| handles - 1);
        self.get() == 0
    }
}

/// Implements `Debug` as the bare name, so that it does not need `T: Debug`.
macro_rules! debug_as_name {
    ($($name:ident $(<$lifetime:lifetime>)?),+) => {$(
        impl<T> std::fmt::Debug for $name<$($lifetime,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

pub(crate) use debug_as_name;
