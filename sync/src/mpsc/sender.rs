//! What the bounded and the unbounded sender share.

/// Gives `$sender`, which wraps an `Rc<Channel<T>>`, its common methods, and defines its weak form.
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
        }

        crate::handles::counted_sender!($sender, Channel);
        crate::handles::weak_sender!($weak, $sender, Channel);
        crate::handles::debug_as_name!($sender, $weak);
    };
}

pub(super) use sender;
