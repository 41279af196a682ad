//! A channel whose every receiver gets every message, in the order in which they were sent.
//!
//! Sending never waits: in a full channel it overwrites the oldest message, and a receiver that
//! had not read that one is told how many it missed.
//!
//! ```
//! use fred_sync::broadcast::{self, error::RecvError};
//!
//! # fred_executor::run(async {
//! let (sender, mut receiver) = broadcast::channel(2);
//! for number in 1..=3 {
//!     sender.send(number).unwrap();
//! }
//! assert_eq!(receiver.recv().await, Err(RecvError::Lagged(1)));
//! assert_eq!(receiver.recv().await, Ok(2));
//! # });
//! ```

pub mod error;
mod ring_buffer;

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use futures_core::Stream;

use self::error::{RecvError, SendError, TryRecvError};
use self::ring_buffer::RingBuffer;
use crate::handles::{HandleCount, counted_sender, debug_as_name, weak_sender};
use crate::wait::{self, NoDropTicket};

pub(crate) struct Shared<T> {
    buffer: RingBuffer<T>,
    recv_waiters: WaitQueue,
    close_waiters: WaitQueue,
    senders: HandleCount,
    weak_senders: HandleCount,
    receivers: HandleCount,
}

/// Makes a channel that keeps `capacity` messages, rounded up to a power of two.
///
/// # Panics
/// If `capacity` is zero or above `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// A sending end of a broadcast channel. Dropping the last one ends the stream of messages.
pub struct Sender<T>(Rc<Shared<T>>);

impl<T> Sender<T> {
    /// Makes a channel that keeps `capacity` messages, rounded up to a power of two, and has no
    /// receiver yet.
    ///
    /// # Panics
    /// If `capacity` is zero or above `usize::MAX / 2`.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(
            (1..=usize::MAX / 2).contains(&capacity),
            "a broadcast channel cannot have a capacity of {capacity}: choose from 1 to \
             `usize::MAX / 2`"
        );
        Self::from_shared(Rc::new(Shared {
            buffer: RingBuffer::new(capacity),
            recv_waiters: WaitQueue::labelled("broadcast::recv"),
            close_waiters: WaitQueue::labelled("broadcast::closed"),
            senders: HandleCount::default(),
            weak_senders: HandleCount::default(),
            receivers: HandleCount::default(),
        }))
    }

    /// Sends a message to every receiver, and returns how many there are. If there is none, the
    /// error hands the message back.
    pub fn send(&self, message: T) -> Result<usize, SendError<T>> {
        let receivers = self.receiver_count();
        if receivers == 0 {
            return Err(SendError(message));
        }
        let _overwritten = self.0.buffer.push(message, receivers);
        self.0.recv_waiters.wake_all();
        Ok(receivers)
    }

    /// Makes a receiver of the messages that are sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0)
    }

    /// How many messages are kept for a receiver that has not read them.
    pub fn len(&self) -> usize {
        self.0.buffer.len()
    }

    /// Whether every receiver has read every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.get()
    }

    /// Waits until there is no receiver.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub fn closed(&self) -> impl Future<Output = ()> {
        wait::until(&self.0.close_waiters, || self.receiver_count() == 0)
    }
}

counted_sender!(Sender, Shared);
weak_sender!(WeakSender, Sender, Shared);

/// A receiving end of a broadcast channel, which gets every message.
///
/// Dropping it drops the messages that were kept for it alone.
///
/// As a `Stream` it yields [`RecvError::Lagged`] as an item, and ends when the channel is closed.
pub struct Receiver<T> {
    shared: Rc<Shared<T>>,
    next: u64,
    /// The `Stream` waits with this, as it has no future to keep one in.
    ticket: NoDropTicket,
}

impl<T> Receiver<T> {
    fn new(shared: &Rc<Shared<T>>) -> Self {
        shared.receivers.add();
        Self {
            shared: Rc::clone(shared),
            next: shared.buffer.sent(),
            ticket: NoDropTicket::default(),
        }
    }

    /// Makes a receiver of the messages that are sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self::new(&self.shared)
    }

    /// How many messages it has not received, overwritten ones included.
    pub fn len(&self) -> usize {
        (self.shared.buffer.sent() - self.next) as usize
    }

    /// Whether it has received every message.
    pub fn is_empty(&self) -> bool {
        self.next == self.shared.buffer.sent()
    }

    /// Whether all senders are gone.
    pub fn is_closed(&self) -> bool {
        self.sender_strong_count() == 0
    }

    /// Whether this and `other` receive from the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }

    /// How many senders there are.
    pub fn sender_strong_count(&self) -> usize {
        self.shared.senders.get()
    }

    /// How many weak senders there are.
    pub fn sender_weak_count(&self) -> usize {
        self.shared.weak_senders.get()
    }

    /// Whether `take_next` has a message or an error to return.
    fn is_ready(&self) -> bool {
        !self.is_empty() || self.is_closed()
    }
}

impl<T: Clone> Receiver<T> {
    /// Waits for the next message.
    ///
    /// It fails with [`RecvError::Lagged`] if messages were overwritten unread, and with
    /// [`RecvError::Closed`] once no more can come.
    ///
    /// # Cancel safety
    /// Dropping the future loses no message.
    pub async fn recv(&mut self) -> Result<T, RecvError> {
        wait::until(&self.shared.recv_waiters, || self.is_ready()).await;
        self.take_next()
    }

    /// Takes the next message if there is one.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if !self.is_ready() {
            return Err(TryRecvError::Empty);
        }
        self.take_next().map_err(|error| match error {
            RecvError::Closed => TryRecvError::Closed,
            RecvError::Lagged(missed) => TryRecvError::Lagged(missed),
        })
    }

    fn take_next(&mut self) -> Result<T, RecvError> {
        if self.is_empty() {
            return Err(RecvError::Closed);
        }
        let (number, oldest) = (self.next, self.shared.buffer.oldest());
        if number < oldest {
            self.next = oldest;
            return Err(RecvError::Lagged(oldest - number));
        }
        self.next += 1;
        Ok(self.shared.buffer.read(number))
    }
}

impl<T: Clone> Stream for Receiver<T> {
    type Item = Result<T, RecvError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let (waiters, is_ready) = (&this.shared.recv_waiters, this.is_ready());
        ready!(wait::poll_until(waiters, &mut this.ticket, cx, is_ready));
        Poll::Ready(match this.take_next() {
            Err(RecvError::Closed) => None,
            item => Some(item),
        })
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let shared = &*self.shared;
        wait::cancel(&shared.recv_waiters, &mut self.ticket);
        let unread = self.next.max(shared.buffer.oldest())..shared.buffer.sent();
        let was_last = shared.receivers.remove();
        // The messages are dropped last, as their destructors may use the channel.
        let _released: Vec<T> = unread.filter_map(|n| shared.buffer.release(n)).collect();
        if was_last {
            shared.close_waiters.wake_all();
        }
    }
}

debug_as_name!(Sender, WeakSender, Receiver);
