//! The sending side.

use std::task::{Context, Poll, ready};

use fred_executor::wait_queue::Ticket;

use super::Channel;
use crate::mpsc::error::{SendError, TrySendError};
use crate::permits::TryAcquireError;
use crate::wait;

impl<T> Channel<T> {
    /// Queues a message, for which the caller has a permit if the channel is bounded.
    #[inline(always)]
    pub fn push(&self, message: T) {
        self.messages.borrow_mut().push_back(message);
        if !self.recv_waiters.only.wake() && !self.recv_waiters.queue.is_empty() {
            self.wake_from_queue();
        }
    }

    #[inline(always)]
    pub fn send_unbounded(&self, message: T) -> Result<(), SendError<T>> {
        if self.permits.is_closed() {
            return Err(SendError(message));
        }
        self.push(message);
        Ok(())
    }

    /// As `push`, but drops the message if the permit has outlived the receivers. Nobody would ever
    /// take it from the queue, so a task that waits on a reply channel inside it would hang.
    pub fn push_reserved(&self, message: T) {
        if self.receivers.get() != 0 {
            self.push(message);
        }
    }

    /// Wakes receivers in order, up to the first that is sure to take a message or pass it on.
    #[inline(never)]
    pub(super) fn wake_from_queue(&self) {
        let queue = &self.recv_waiters.queue;
        // A waker may take the message and wait again, so the loop also ends with the messages.
        while !queue.is_empty() && queue.pay_front(1) != 0 && !self.is_empty() {}
    }

    /// Takes `count` permits, and hands `value` back either way.
    #[inline]
    pub fn try_reserve<V>(&self, count: usize, value: V) -> Result<V, TrySendError<V>> {
        match self.permits.try_acquire(count) {
            Ok(()) => Ok(value),
            Err(TryAcquireError::NoPermits) => Err(TrySendError::Full(value)),
            Err(TryAcquireError::Closed) => Err(TrySendError::Closed(value)),
        }
    }

    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.push(self.try_reserve(1, message)?);
        Ok(())
    }

    #[inline]
    pub fn reserve(&self, count: usize) -> impl Future<Output = Result<(), SendError<()>>> {
        wait::future(
            (self, count),
            |(channel, count), ticket, cx| channel.poll_reserve(count, ticket, cx),
            |(channel, count), ticket| channel.cancel_reserve(count, ticket),
        )
    }

    #[inline]
    pub fn send(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let mut unsent = Some(message);
        wait::future(
            self,
            #[inline(always)]
            move |channel, ticket, cx| {
                let reserved = ready!(channel.poll_reserve(1, ticket, cx));
                let message = unsent.take().expect("`send` polled after it ended");
                if reserved.is_err() {
                    return Poll::Ready(Err(SendError(message)));
                }
                channel.push(message);
                Poll::Ready(Ok(()))
            },
            |channel, ticket| channel.cancel_reserve(1, ticket),
        )
    }

    pub fn closed(&self) -> impl Future<Output = ()> {
        wait::until(&self.close_waiters, || self.permits.is_closed())
    }

    #[inline(always)]
    fn poll_reserve(
        &self,
        count: usize,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), SendError<()>>> {
        let reserved = ready!(self.permits.poll_acquire(count, ticket, cx));
        Poll::Ready(reserved.map_err(|_| {
            self.wake_if_finished();
            SendError(())
        }))
    }

    #[cold]
    fn cancel_reserve(&self, count: usize, ticket: &mut Ticket) {
        self.permits.cancel(count, ticket);
        self.wake_if_finished();
    }
}
