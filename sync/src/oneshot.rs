//! A channel for one value.
//!
//! ```
//! # fred_executor::run(async {
//! let (sender, receiver) = fred_sync::oneshot::channel();
//! fred_executor::spawn(async { sender.send(7) });
//! assert_eq!(receiver.await, Ok(7));
//! # });
//! ```

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use fred_executor::task::coop;
use fred_executor::wait_queue::{Paired, WaitSlot};

use self::error::{RecvError, TryRecvError};
use crate::handles::debug_as_name;
use crate::wait;

/// The errors of receiving from a oneshot channel.
///
/// ```
/// use fred_sync::oneshot::{self, error::TryRecvError};
///
/// let (sender, mut receiver) = oneshot::channel::<u8>();
/// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
/// drop(sender);
/// assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
/// ```
pub mod error {
    /// No value was sent, and none can be.
    #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
    #[error("channel closed")]
    pub struct RecvError(pub(super) ());

    /// Why the value could not be received at once.
    #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
    pub enum TryRecvError {
        /// It has not been sent yet.
        #[error("channel empty")]
        Empty,
        /// It never will be, or has been received.
        #[error("channel closed")]
        Closed,
    }
}

struct Shared<T> {
    value: Cell<Option<T>>,
    /// The first side to send, close or be dropped sets this. It is all that either side waits for.
    closed: Cell<bool>,
    sender: WaitSlot,
    receiver: WaitSlot,
}

impl<T> Shared<T> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            value: Cell::new(None),
            closed: Cell::new(false),
            sender: WaitSlot::new(),
            receiver: WaitSlot::new(),
        }
    }

    /// Closes the channel for the side that waits in `own`, and tells the other.
    #[inline(always)]
    fn leave(&self, own: &WaitSlot, other: &WaitSlot) {
        self.closed.set(true);
        own.clear();
        other.wake();
    }

    #[inline(always)]
    fn poll_closed(&self, own: &WaitSlot, cx: &mut Context<'_>) -> Poll<()> {
        if self.closed.get() {
            return coop::poll_consume(cx);
        }
        own.register("oneshot", cx.waker());
        Poll::Pending
    }
}

/// Makes a channel for one value, and returns its two ends.
#[inline]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (shared, other) = Paired::new_with(Shared::new);
    let receiver = Receiver {
        shared: Some(other),
    };
    (Sender { shared }, receiver)
}

/// The sending end of a oneshot channel. Dropping it unused makes the receiver fail.
pub struct Sender<T> {
    shared: Paired<Shared<T>>,
}

impl<T> Sender<T> {
    /// Sends the value, or hands it back if the receiver is closed or gone.
    #[inline(always)]
    pub fn send(self, value: T) -> Result<(), T> {
        if self.is_closed() {
            return Err(value);
        }
        self.shared.value.set(Some(value));
        Ok(())
    }

    /// Waits until the receiver is closed or gone.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub async fn closed(&mut self) {
        wait::alone(
            &*self.shared,
            |shared, cx| shared.poll_closed(&shared.sender, cx),
            |shared| &shared.sender,
        )
        .await;
    }

    /// Polls for the receiver to be closed or gone.
    ///
    /// Only the waker of the latest call is woken.
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.shared.poll_closed(&self.shared.sender, cx)
    }

    /// Whether the receiver is closed or gone.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.shared.closed.get()
    }
}

impl<T> Drop for Sender<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let shared = &*self.shared;
        shared.leave(&shared.sender, &shared.receiver);
    }
}

/// The receiving end of a oneshot channel. Await it for the value.
///
/// Dropping it closes the channel, and drops a value that was sent.
///
/// # Cancel safety
/// Await `&mut receiver` in a `select!`: if that loses, no value is lost.
///
/// # Panics
/// If it is polled once it [is terminated](Self::is_terminated).
#[must_use = "futures do nothing unless they are awaited"]
pub struct Receiver<T> {
    /// This is `None` once the receiver has given its result.
    shared: Option<Paired<Shared<T>>>,
}

impl<T> Receiver<T> {
    /// Closes the channel, so that sending fails. A value that was sent before can still be
    /// received.
    pub fn close(&mut self) {
        if let Some(shared) = &self.shared {
            shared.closed.set(true);
            shared.sender.wake();
            shared.receiver.wake();
        }
    }

    /// Takes the value if it has been sent.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let shared = self.shared.as_ref().ok_or(TryRecvError::Closed)?;
        if !shared.closed.get() {
            return Err(TryRecvError::Empty);
        }
        self.terminate().ok_or(TryRecvError::Closed)
    }

    /// Whether it has given its value or its final error, and so must not be polled again.
    pub fn is_terminated(&self) -> bool {
        self.shared.is_none()
    }

    /// Whether no value waits to be received.
    pub fn is_empty(&self) -> bool {
        self.shared.as_ref().is_none_or(|shared| {
            let value = shared.value.take();
            let is_empty = value.is_none();
            shared.value.set(value);
            is_empty
        })
    }

    /// Takes the value and lets go of the channel, which must be closed.
    #[inline(always)]
    fn terminate(&mut self) -> Option<T> {
        self.shared.take()?.value.take()
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let shared = this.shared.as_ref().expect(
            "this oneshot receiver has given its result: check `is_terminated` before polling again",
        );
        ready!(shared.poll_closed(&shared.receiver, cx));
        Poll::Ready(this.terminate().ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn leave<T>(shared: Paired<Shared<T>>) {
            shared.leave(&shared.receiver, &shared.sender);
        }

        if let Some(shared) = self.shared.take() {
            leave(shared);
        }
    }
}

debug_as_name!(Sender, Receiver);
