//! The raw lock of `Mutex`. Unlocking hands it to the next waiter, so a newcomer cannot overtake.
//!
//! A semaphore with one permit would behave the same, but counting and closing make it slower.

use std::cell::Cell;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use fred_executor::wait_queue::Ticket;

use crate::TryLockError;
use crate::wait::{self, NoDropTicket};

pub(crate) struct Lock {
    locked: Cell<bool>,
    queue: WaitQueue,
}

impl Lock {
    pub const fn new(label: &'static str) -> Self {
        Self {
            locked: Cell::new(false),
            queue: WaitQueue::labelled(label),
        }
    }

    #[inline]
    pub fn try_acquire(&self) -> Result<(), TryLockError> {
        match self.locked.replace(true) {
            true => Err(TryLockError(())),
            false => Ok(()),
        }
    }

    /// Waits for the lock, and then calls `guard`.
    #[inline]
    pub fn acquire<G>(&self, guard: impl Fn() -> G) -> impl Future<Output = G> {
        wait::future(
            self,
            #[inline(always)]
            move |lock, ticket, cx| lock.poll_acquire(ticket, cx).map(|()| guard()),
            Self::cancel,
        )
    }

    #[inline(always)]
    fn poll_acquire(&self, ticket: &mut NoDropTicket, cx: &mut Context<'_>) -> Poll<()> {
        if !ticket.is_idle() {
            ready!(self.queue.poll(ticket, cx));
        } else if self.locked.get() {
            *ticket = NoDropTicket::new(self.enqueue(cx));
            return Poll::Pending;
        } else {
            ready!(coop::poll_overdraw(cx));
            self.locked.set(true);
        }
        Poll::Ready(())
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
            self.locked.set(false);
        } else {
            self.hand_off();
        }
    }

    #[inline(never)]
    fn hand_off(&self) {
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
