//! The receivers, which differ only in whether they have a capacity.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::error::TryRecvError;
use crate::channel::Rx;
use crate::handles::debug_as_name;

/// The receiving end of a bounded channel. Dropping it closes the channel and drops what is queued.
pub struct Receiver<T>(pub(super) Rx<T>);

/// The receiving end of an unbounded channel. Dropping it closes the channel and drops what is
/// queued.
pub struct UnboundedReceiver<T>(pub(super) Rx<T>);

impl<T> Receiver<T> {
    /// How many more messages could be sent now.
    pub fn capacity(&self) -> usize {
        self.0.available()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

/// Gives `$receiver`, which wraps an `Rx`, what it shares with the receiver of `mpmc`. Its
/// `Stream` calls the method `$poll`.
macro_rules! receiver_basics {
    ($receiver:ident, $poll:ident) => {
        impl<T> $receiver<T> {
            /// Whether it has been closed, or all senders are gone.
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            /// Whether no message is queued.
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }

            /// How many messages are queued.
            pub fn len(&self) -> usize {
                self.0.len()
            }
        }

        impl<T> Stream for $receiver<T> {
            type Item = T;

            #[inline]
            fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.get_mut().0.$poll(cx)
            }
        }

        debug_as_name!($receiver);
    };
}

pub(crate) use receiver_basics;

macro_rules! receiver {
    ($receiver:ident) => {
        impl<T> $receiver<T> {
            /// Waits for the next message. `None` means that no more can come.
            ///
            /// # Cancel safety
            /// Dropping the future loses no message.
            #[inline]
            pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
                self.0.recv_alone()
            }

            /// Waits for a message, and then moves up to `limit` messages to the end of `buffer`.
            ///
            /// It returns how many it moved. Zero means that no more can come, or that `limit` is
            /// zero.
            ///
            /// # Cancel safety
            /// Dropping the future loses no message, and leaves `buffer` as it was.
            pub fn recv_many(
                &mut self,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> impl Future<Output = usize> {
                self.0.recv_many_alone(buffer, limit)
            }

            /// Takes the next message if one is queued.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.0.try_recv()
            }

            /// Polls for the next message. `None` means that no more can come.
            ///
            /// Only the waker of the latest call is woken.
            #[inline]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.0.poll_recv_alone(cx)
            }

            /// Polls for up to `limit` messages, moves them to the end of `buffer`, and gives their
            /// number. See [`recv_many`](Self::recv_many).
            ///
            /// Only the waker of the latest call is woken.
            pub fn poll_recv_many(
                &mut self,
                cx: &mut Context<'_>,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> Poll<usize> {
                self.0.poll_recv_many_alone(cx, buffer, limit)
            }

            /// Closes the channel, so that sending fails.
            ///
            /// Messages that are queued, or that a [`Permit`](super::Permit) has room for, can
            /// still be received.
            pub fn close(&mut self) {
                self.0.close();
            }

            /// How many senders there are.
            pub fn sender_strong_count(&self) -> usize {
                self.0.senders.get()
            }

            /// How many weak senders there are.
            pub fn sender_weak_count(&self) -> usize {
                self.0.weak_senders.get()
            }
        }

        receiver_basics!($receiver, poll_recv_alone);
    };
}

receiver!(Receiver);
receiver!(UnboundedReceiver);
