//! A queue of messages from many senders to many receivers. Each message goes to one of them.
//!
//! It is [`mpsc`](crate::mpsc) with a receiver that can be cloned, and has the same senders.
//! Waiting receivers are woken in the order in which they came, but one that is running may take
//! a message first.
//!
//! ```
//! # fred_executor::run(async {
//! let (sender, first) = fred_sync::mpmc::channel(2);
//! let second = first.clone();
//! sender.send('a').await.unwrap();
//! sender.send('b').await.unwrap();
//! assert_eq!((second.recv().await, first.recv().await), (Some('a'), Some('b')));
//! # });
//! ```

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

use self::error::TryRecvError;
use crate::channel::{self, Labels, Rx};
use crate::handles::debug_as_name;
use crate::mpsc::receiver_basics;
pub use crate::mpsc::{
    OwnedPermit, Permit, PermitIterator, Sender, UnboundedSender, WeakSender, WeakUnboundedSender,
    error,
};

const LABELS: Labels = Labels {
    send: "mpmc::send",
    recv: "mpmc::recv",
    closed: "mpmc::closed",
};

/// Makes a channel that holds up to `capacity` messages.
///
/// # Panics
/// If `capacity` is zero or above [`Semaphore::MAX_PERMITS`](crate::Semaphore::MAX_PERMITS).
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (shared, rx) = channel::bounded(capacity, &LABELS);
    (Sender::from_shared(shared), Receiver(rx))
}

/// Makes a channel with no limit on its messages, so that sending never waits.
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, Receiver<T>) {
    let (shared, rx) = channel::unbounded(&LABELS);
    (UnboundedSender::from_shared(shared), Receiver(rx))
}

/// A receiving end of the channel. Clone it to share out the messages.
///
/// Dropping the last one closes the channel, and drops what is queued.
///
/// A message wakes one waiting [`recv`](Self::recv). A `Stream` cannot tell that its `next()` was
/// dropped, so the message also wakes each stream that waits ahead of that `recv`, or every stream
/// if no `recv` waits. Prefer `recv` when many receivers wait.
pub struct Receiver<T>(Rx<T>);

impl<T> Receiver<T> {
    /// Waits for a message. `None` means that no more can come.
    ///
    /// # Cancel safety
    /// Dropping the future loses no message. If it had been woken for one, the next waiter is woken
    /// instead.
    #[inline]
    pub fn recv(&self) -> impl Future<Output = Option<T>> {
        self.0.recv()
    }

    /// Waits for a message, and then moves up to `limit` messages to the end of `buffer`.
    ///
    /// It returns how many it moved. Zero means that no more can come, or that `limit` is zero.
    ///
    /// # Cancel safety
    /// Dropping the future loses no message, and leaves `buffer` as it was.
    pub fn recv_many(&self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        self.0.recv_many(buffer, limit)
    }

    /// Takes a message if one is queued.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.0.try_recv()
    }

    /// Closes the channel for every receiver, so that sending fails.
    ///
    /// Messages that are queued, or that a [`Permit`] has room for, can still be received.
    pub fn close(&self) {
        self.0.close();
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.get()
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

receiver_basics!(Receiver, poll_recv);
