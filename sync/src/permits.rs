//! The raw fair semaphore of `Semaphore`, `RwLock`, `OnceCell` and the channels' capacity.
//!
//! Returned permits go straight to the waiter at the front, even if it needs more. So none is
//! available while anybody waits, and a newcomer cannot overtake.

use std::cell::Cell;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use fred_executor::wait_queue::Ticket;

use crate::wait;

pub(crate) const MAX_PERMITS: usize = usize::MAX >> 3;

/// The error of waiting for a permit of a semaphore that has been closed.
#[derive(Debug, thiserror::Error)]
#[error("semaphore closed")]
pub struct AcquireError(());

/// Why a semaphore's permits could not be taken at once.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TryAcquireError {
    /// The semaphore has been closed.
    #[error("semaphore closed")]
    Closed,
    /// Too few are available.
    #[error("no permits available")]
    NoPermits,
}

pub(crate) struct Permits {
    available: Cell<usize>,
    closed: Cell<bool>,
    /// Each waiter carries how many permits it still needs.
    queue: WaitQueue<usize>,
}

impl Permits {
    #[inline]
    pub const fn new(available: usize, label: &'static str) -> Self {
        Self {
            available: Cell::new(available),
            closed: Cell::new(false),
            queue: WaitQueue::labelled(label),
        }
    }

    #[inline]
    pub fn available(&self) -> usize {
        self.available.get()
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    pub fn close(&self) {
        self.closed.set(true);
        self.queue.wake_all();
    }

    /// Takes as many of `count` as are available, and tells how many that was.
    #[inline]
    pub fn take_up_to(&self, count: usize) -> usize {
        let taken = count.min(self.available());
        self.available.set(self.available() - taken);
        taken
    }

    #[inline]
    pub fn try_acquire(&self, count: usize) -> Result<(), TryAcquireError> {
        if self.is_closed() {
            return Err(TryAcquireError::Closed);
        }
        let left = self.available().checked_sub(count);
        self.available.set(left.ok_or(TryAcquireError::NoPermits)?);
        Ok(())
    }

    /// Waits for `count` permits, and then calls `guard`, which is also told of a failure.
    #[inline]
    pub fn acquire<G>(
        &self,
        count: usize,
        guard: impl Fn(Result<(), AcquireError>) -> G,
    ) -> impl Future<Output = G> {
        wait::future(
            (self, count),
            #[inline(always)]
            move |(permits, count), ticket, cx| permits.poll_acquire(count, ticket, cx).map(&guard),
            |(permits, count), ticket| permits.cancel(count, ticket),
        )
    }

    /// A caller that gives up after `Pending` must [`cancel`](Self::cancel).
    #[inline(always)]
    pub fn poll_acquire(
        &self,
        count: usize,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), AcquireError>> {
        if !ticket.is_idle() {
            return self.poll_granted(count, ticket, cx);
        }
        if self.is_closed() {
            return coop::poll_consume(cx).map(|()| Err(AcquireError(())));
        }
        let Some(left) = self.available().checked_sub(count) else {
            *ticket = self.enqueue(count, cx);
            return Poll::Pending;
        };
        ready!(coop::poll_overdraw(cx));
        self.available.set(left);
        Poll::Ready(Ok(()))
    }

    #[inline(never)]
    fn enqueue(&self, count: usize, cx: &mut Context<'_>) -> Ticket {
        self.queue
            .enqueue(count - self.available.take(), cx.waker())
    }

    #[inline(always)]
    fn poll_granted(
        &self,
        count: usize,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), AcquireError>> {
        let (needed, _) = ready!(self.queue.poll(ticket, cx));
        if self.is_closed() {
            self.grant(count - needed);
            return Poll::Ready(Err(AcquireError(())));
        }
        Poll::Ready(Ok(()))
    }

    /// Leaves the queue, and passes on whatever part of `count` had been granted.
    #[cold]
    pub fn cancel(&self, count: usize, ticket: &mut Ticket) {
        if let Some((needed, _)) = self.queue.cancel(ticket) {
            self.release(count - needed);
        }
    }

    #[inline]
    pub fn release(&self, count: usize) {
        if self.queue.is_empty() {
            self.available.set(self.available() + count);
        } else {
            self.grant(count);
        }
    }

    #[inline(never)]
    fn grant(&self, mut count: usize) {
        while count != 0 && !self.queue.is_empty() {
            count = self.queue.pay_front(count);
        }
        self.available.set(self.available() + count);
    }

    /// Tells diagnostics that the running task has every permit.
    #[inline]
    pub fn set_holder(&self) {
        self.queue.set_holder();
    }

    pub fn clear_holder(&self) {
        self.queue.clear_holder();
    }

    /// Releases `count` permits, which must be all that exist, and clears the holder.
    #[inline]
    pub fn release_all(&self, count: usize) {
        if self.queue.is_empty() {
            self.queue.clear_holder();
            self.available.set(count);
        } else {
            // All the permits are enough for any waiter, and waking one clears the holder.
            self.grant(count);
        }
    }
}
