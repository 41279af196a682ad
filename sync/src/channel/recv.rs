//! The receiving side.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fred_executor::task::coop;
use fred_executor::wait_queue::Ticket;

use super::Channel;
use crate::mpsc::error::TryRecvError;
use crate::shrink;
use crate::wait::{self, Place};

/// How a receiver waits. The value is how many messages it can be trusted to take once woken.
#[derive(Clone, Copy)]
enum Waiter {
    /// Nothing tells when a wait through a `poll_` method is abandoned, so the waiter behind it is
    /// woken too.
    Stream = 0,
    /// A future passes its wake-up on if it is dropped.
    Future = 1,
}

impl<T> Channel<T> {
    #[inline(always)]
    fn pop(&self) -> Option<T> {
        let mut messages = self.messages.borrow_mut();
        let message = messages.pop_front()?;
        shrink::deque(&mut messages);
        drop(messages);
        self.release(1);
        Some(message)
    }

    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        match self.pop() {
            Some(message) => Ok(message),
            None if self.is_finished() => Err(TryRecvError::Disconnected),
            None => Err(TryRecvError::Empty),
        }
    }

    #[inline]
    pub fn recv(&self) -> Recv<'_, T> {
        Recv {
            channel: self,
            ticket: Place::default(),
        }
    }

    pub fn recv_many(&self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        let mut recv = self.recv();
        poll_fn(move |cx| {
            let Recv { channel, ticket } = &mut recv;
            channel.poll_recv_many(Waiter::Future, ticket, cx, buffer, limit)
        })
    }

    /// Ready, with the budget spent, when there is a message or none can come.
    #[inline(always)]
    fn poll_ready(&self, waiter: Waiter, ticket: &mut Ticket, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_empty() && !self.is_finished() {
            wait::park(&self.arrivals, waiter as usize, ticket, cx);
            return Poll::Pending;
        }
        coop::poll_consume(cx)
    }

    // Leaving the queue may drop a foreign waker, so it comes after the message is taken.
    #[inline(always)]
    fn poll_recv(
        &self,
        waiter: Waiter,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> Poll<Option<T>> {
        ready!(self.poll_ready(waiter, ticket, cx));
        // Giving the end of the channel its own branch saves instructions on every message.
        let Some(message) = self.pop() else {
            wait::leave(&self.arrivals, ticket);
            return Poll::Ready(None);
        };
        self.arrivals.cancel(ticket);
        Poll::Ready(Some(message))
    }

    fn poll_recv_many(
        &self,
        waiter: Waiter,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return coop::poll_consume(cx).map(|()| 0);
        }
        ready!(self.poll_ready(waiter, ticket, cx));
        let count = limit.min(self.len());
        buffer.extend(self.messages.borrow_mut().drain(..count));
        shrink::deque(&mut self.messages.borrow_mut());
        self.release(count);
        self.arrivals.cancel(ticket);
        Poll::Ready(count)
    }

    /// Leaves the queue, and passes on a wake-up whose message is still there.
    #[cold]
    fn cancel_recv(&self, ticket: &mut Ticket) {
        if let Some((_, Some(_))) = self.arrivals.cancel(ticket)
            && !self.is_empty()
        {
            self.wake_receiver();
        }
    }
}

pub(crate) struct Recv<'a, T> {
    channel: &'a Channel<T>,
    ticket: Place,
}

impl<T> Future for Recv<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        this.channel.poll_recv(Waiter::Future, &mut this.ticket, cx)
    }
}

impl<T> Drop for Recv<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if !self.ticket.is_idle() {
            self.channel.cancel_recv(&mut self.ticket);
        }
    }
}

/// A handle that counts as a receiver.
pub(crate) struct Rx<T> {
    channel: Rc<Channel<T>>,
    /// The place of a wait through a bare `poll`.
    ticket: Place,
}

impl<T> Rx<T> {
    pub(super) fn new(channel: &Rc<Channel<T>>) -> Self {
        channel.receivers.add();
        Self {
            channel: Rc::clone(channel),
            ticket: Place::default(),
        }
    }

    /// The channel, once any wait through a bare `poll` has been given up. The only receiver
    /// waits through this, so that the wake-up goes to its newest wait.
    #[inline]
    pub fn afresh(&mut self) -> &Channel<T> {
        wait::leave(&self.channel.arrivals, &mut self.ticket);
        &self.channel
    }

    #[inline]
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.channel.poll_recv(Waiter::Stream, &mut self.ticket, cx)
    }

    pub fn poll_recv_many(
        &mut self,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        let Self { channel, ticket } = self;
        channel.poll_recv_many(Waiter::Stream, ticket, cx, buffer, limit)
    }
}

impl<T> Clone for Rx<T> {
    fn clone(&self) -> Self {
        Self::new(&self.channel)
    }
}

impl<T> Deref for Rx<T> {
    type Target = Channel<T>;

    #[inline]
    fn deref(&self) -> &Channel<T> {
        &self.channel
    }
}

impl<T> Drop for Rx<T> {
    fn drop(&mut self) {
        wait::leave(&self.channel.arrivals, &mut self.ticket);
        if self.receivers.remove() {
            self.close();
            let unread = self.messages.take();
            self.release(unread.len());
        }
    }
}
