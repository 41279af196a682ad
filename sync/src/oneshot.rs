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
use std::mem;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use fred_executor::wait_queue::Ticket;

use self::error::{RecvError, TryRecvError};
use crate::handles::debug_as_name;
use crate::wait::{self, NoDropTicket};

/// Why receiving failed.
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
    waiters: WaitQueue,
    /// The ticket of `poll_closed` lives here, so that a `Sender` is one word and fits a register.
    sender_ticket: Cell<NoDropTicket>,
}

impl<T> Default for Shared<T> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            value: Cell::new(None),
            closed: Cell::new(false),
            waiters: WaitQueue::labelled("oneshot"),
            sender_ticket: Cell::default(),
        }
    }
}

impl<T> Shared<T> {
    #[inline(always)]
    fn close(&self, ticket: &mut Ticket) {
        self.closed.set(true);
        if !ticket.is_idle() || !self.waiters.is_empty() {
            cancel_and_wake(&self.waiters, ticket);
        }
    }

    #[inline(always)]
    fn poll_closed(&self, ticket: &mut Ticket, cx: &mut Context<'_>) -> Poll<()> {
        wait::poll_until(&self.waiters, ticket, cx, self.closed.get())
    }
}

#[inline(never)]
fn cancel_and_wake(queue: &WaitQueue, ticket: &mut Ticket) {
    wait::cancel(queue, ticket);
    queue.wake_all();
}

/// Makes a channel.
#[inline]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    // `Rc::default` builds the value in place. `Rc::new` would copy fields that were just written,
    // which stalls store forwarding.
    let shared = Rc::default();
    let sender = Sender {
        shared: Rc::clone(&shared),
    };
    let receiver = Receiver {
        shared: Some(shared),
        ticket: NoDropTicket::default(),
    };
    (sender, receiver)
}

/// Sends the value. Dropping it unused makes the receiver fail.
pub struct Sender<T> {
    shared: Rc<Shared<T>>,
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
        wait::until(&self.shared.waiters, || self.is_closed()).await;
    }

    /// Polls as [`closed`](Self::closed) does. Only the newest waker is woken.
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        /// Puts the ticket back even if a waker panics.
        struct RestoreTicket<'a>(&'a Cell<NoDropTicket>, NoDropTicket);
        impl Drop for RestoreTicket<'_> {
            fn drop(&mut self) {
                self.0.set(mem::take(&mut self.1));
            }
        }

        let slot = &self.shared.sender_ticket;
        let mut restore = RestoreTicket(slot, slot.take());
        self.shared.poll_closed(&mut restore.1, cx)
    }

    /// Whether the receiver is closed or gone.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.shared.closed.get()
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        self.shared.close(&mut self.shared.sender_ticket.take());
    }
}

/// A future of the value. Dropping it closes the channel, and drops a value that was sent.
///
/// # Cancel safety
/// Awaiting `&mut receiver` and giving up loses nothing.
///
/// # Panics
/// If it is polled once it [is terminated](Self::is_terminated).
#[must_use = "futures do nothing unless they are awaited"]
pub struct Receiver<T> {
    /// This is `None` once the receiver has given its result.
    shared: Option<Rc<Shared<T>>>,
    ticket: NoDropTicket,
}

impl<T> Receiver<T> {
    /// Makes sending fail. A value that was sent before can still be received.
    pub fn close(&mut self) {
        if let Some(shared) = &self.shared {
            shared.close(&mut Ticket::default());
        }
    }

    /// Takes the value if it has been sent.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let shared = self.shared.as_ref().ok_or(TryRecvError::Closed)?;
        if !shared.closed.get() {
            return Err(TryRecvError::Empty);
        }
        wait::cancel(&shared.waiters, &mut self.ticket);
        self.terminate().ok_or(TryRecvError::Closed)
    }

    /// Whether it has given its result.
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

    /// Takes the value and lets go of the channel. The caller must have left the wait queue.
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
        ready!(shared.poll_closed(&mut this.ticket, cx));
        Poll::Ready(this.terminate().ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(shared) = &self.shared {
            shared.close(&mut self.ticket);
        }
    }
}

debug_as_name!(Sender, Receiver);
