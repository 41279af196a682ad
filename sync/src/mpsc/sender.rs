//! What the bounded and the unbounded sender share.

/// Gives `$sender`, which wraps a `Tx`, its common methods, and defines its weak form.
macro_rules! sender {
    ($sender:ident, $weak:ident) => {
        impl<T> $sender<T> {
            /// Waits until the receiving side has closed the channel, or is gone.
            ///
            /// # Cancel safety
            /// Dropping the future loses nothing.
            pub fn closed(&self) -> impl Future<Output = ()> {
                self.0.closed()
            }

            /// Whether the receiving side has closed the channel, or is gone.
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            /// Whether both send to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.0.same_channel(&other.0)
            }

            /// Makes a handle that does not keep the channel open.
            pub fn downgrade(&self) -> $weak<T> {
                $weak(self.0.downgrade())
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

        impl<T> Clone for $sender<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        #[doc = concat!("A [`", stringify!($sender), "`] that does not keep the channel open.")]
        pub struct $weak<T>(crate::channel::WeakTx<T>);

        impl<T> $weak<T> {
            /// Makes a sender, unless all senders are gone.
            pub fn upgrade(&self) -> Option<$sender<T>> {
                self.0.upgrade().map($sender)
            }

            /// How many senders there are.
            pub fn strong_count(&self) -> usize {
                self.0.0.senders.get()
            }

            /// How many weak senders there are.
            pub fn weak_count(&self) -> usize {
                self.0.0.weak_senders.get()
            }
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        crate::handles::debug_as_name!($sender, $weak);
    };
}

pub(super) use sender;
