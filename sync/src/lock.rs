//! The lock under `Mutex`. It goes straight to the next waiter, so a newcomer cannot overtake.
//!
//! A single permit would do the same, but would pay for counting and closing.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use fred_executor::wait_queue::Ticket;

use crate::wait::Place;
use crate::{TryLockError, budget};

pub(crate) struct Lock {
    taken: Cell<bool>,
    queue: WaitQueue,
}

impl Lock {
    pub const fn new(label: &'static str) -> Self {
        Self {
            taken: Cell::new(false),
            queue: WaitQueue::labelled(label),
        }
    }

    #[inline]
    pub fn try_acquire(&self) -> Result<(), TryLockError> {
        match self.taken.replace(true) {
            true => Err(TryLockError(())),
            false => Ok(()),
        }
    }

    /// Waits for the lock, and then calls `guard`.
    #[inline]
    pub fn acquire<F>(&self, guard: F) -> Acquire<'_, F> {
        Acquire {
            lock: self,
            ticket: Place::default(),
            guard,
        }
    }

    /// Tells diagnostics that the running task has the lock, until it is released.
    #[inline]
    pub fn set_holder(&self) {
        self.queue.set_holder();
    }

    #[inline(always)]
    pub fn release(&self) {
        if self.queue.is_empty() {
            self.queue.clear_holder();
            self.taken.set(false);
        } else {
            self.hand_over();
        }
    }

    #[inline(never)]
    fn hand_over(&self) {
        self.queue.wake_one();
    }

    #[inline(never)]
    fn enqueue(&self, cx: &mut Context<'_>) -> Ticket {
        self.queue.enqueue((), cx.waker())
    }

    #[cold]
    fn cancel(&self, ticket: &mut Ticket) {
        if let Some(((), Some(_))) = self.queue.cancel(ticket) {
            self.release();
        }
    }
}

pub(crate) struct Acquire<'a, F> {
    lock: &'a Lock,
    ticket: Place,
    guard: F,
}

impl<G, F: Fn() -> G + Unpin> Future for Acquire<'_, F> {
    type Output = G;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<G> {
        let this = self.get_mut();
        let lock = this.lock;
        if !this.ticket.is_idle() {
            ready!(lock.queue.poll(&mut this.ticket, cx));
        } else if lock.taken.get() {
            this.ticket = Place::new(lock.enqueue(cx));
            return Poll::Pending;
        } else {
            ready!(budget::poll_acquire(cx));
            lock.taken.set(true);
        }
        Poll::Ready((this.guard)())
    }
}

impl<F> Drop for Acquire<'_, F> {
    #[inline]
    fn drop(&mut self) {
        if !self.ticket.is_idle() {
            self.lock.cancel(&mut self.ticket);
        }
    }
}
