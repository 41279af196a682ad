//! What the senders and receivers of all channels share.

use std::cell::Cell;

/// How many handles of one kind a channel has.
#[derive(Default)]
pub(crate) struct HandleCount(Cell<usize>);

impl HandleCount {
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

/// Makes `$sender`, which wraps an `Rc<$shared<T>>`, count itself in the channel's `senders`.
/// Dropping the last one wakes the channel's `recv_waiters`, as no message can come any more.
macro_rules! counted_sender {
    ($sender:ident, $shared:ident) => {
        impl<T> $sender<T> {
            pub(crate) fn from_shared(shared: std::rc::Rc<$shared<T>>) -> Self {
                shared.senders.add();
                Self(shared)
            }

            /// Whether this and `other` send to the same channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                std::rc::Rc::ptr_eq(&self.0, &other.0)
            }
        }

        impl<T> Clone for $sender<T> {
            fn clone(&self) -> Self {
                Self::from_shared(self.0.clone())
            }
        }

        impl<T> Drop for $sender<T> {
            fn drop(&mut self) {
                if self.0.senders.remove() {
                    self.0.recv_waiters.wake_all();
                }
            }
        }
    };
}

/// Defines `$weak`, the weak form of a `counted_sender!`. The channel's `weak_senders` counts it.
macro_rules! weak_sender {
    ($weak:ident, $sender:ident, $shared:ident) => {
        impl<T> $sender<T> {
            /// Makes a weak sender, which does not keep the channel open.
            pub fn downgrade(&self) -> $weak<T> {
                self.0.weak_senders.add();
                $weak(self.0.clone())
            }

            /// How many senders there are.
            pub fn strong_count(&self) -> usize {
                self.0.senders.get()
            }

            /// How many weak senders there are.
            pub fn weak_count(&self) -> usize {
                self.0.weak_senders.get()
            }
        }

        #[doc = concat!("A [`", stringify!($sender), "`] that does not keep the channel open.")]
        pub struct $weak<T>(std::rc::Rc<$shared<T>>);

        impl<T> $weak<T> {
            /// Makes a sender, unless all senders are gone.
            pub fn upgrade(&self) -> Option<$sender<T>> {
                (self.strong_count() != 0).then(|| $sender::from_shared(self.0.clone()))
            }

            /// How many senders there are.
            pub fn strong_count(&self) -> usize {
                self.0.senders.get()
            }

            /// How many weak senders there are.
            pub fn weak_count(&self) -> usize {
                self.0.weak_senders.get()
            }
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                self.0.weak_senders.add();
                Self(self.0.clone())
            }
        }

        impl<T> Drop for $weak<T> {
            fn drop(&mut self) {
                self.0.weak_senders.remove();
            }
        }
    };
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

pub(crate) use {counted_sender, debug_as_name, weak_sender};
