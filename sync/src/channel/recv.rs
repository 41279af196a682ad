//! The receiving side, and how receivers wait where there may be several.

use std::ops::Deref;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fred_executor::task::coop;
use fred_executor::wait_queue::Ticket;

use super::Channel;
use crate::mpsc::error::TryRecvError;
use crate::shrink;
use crate::wait::{self, NoDropTicket};

/// How a receiver waits. The value is how many messages it can be trusted to take once woken.
#[derive(Clone, Copy)]
enum WaitKind {
    /// Nothing tells when a stream's wait is abandoned, so the waiter behind it is
    /// woken too.
    Stream = 0,
    /// A future passes its wake-up on if it is dropped.
    Future = 1,
}

impl<T> Channel<T> {
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<T> {
        let mut messages = self.messages.borrow_mut();
        let message = messages.pop_front()?;
        shrink::deque(&mut messages);
        drop(messages);
        self.free_room(1);
        Some(message)
    }

    pub(super) fn pop_many(&self, buffer: &mut Vec<T>, limit: usize) -> usize {
        let count = limit.min(self.len());
        buffer.extend(self.messages.borrow_mut().drain(..count));
        shrink::deque(&mut self.messages.borrow_mut());
        self.free_room(count);
        count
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
    pub fn recv(&self) -> impl Future<Output = Option<T>> {
        wait::future(
            self,
            #[inline(always)]
            |channel, ticket, cx| channel.poll_recv(WaitKind::Future, ticket, cx),
            Self::cancel_recv,
        )
    }

    pub fn recv_many(&self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        wait::future(
            self,
            move |this, ticket, cx| this.poll_recv_many(ticket, cx, buffer, limit),
            Self::cancel_recv,
        )
    }

    /// Waits until there is a message or none can come, and then spends the budget.
    #[inline(always)]
    fn poll_ready(&self, kind: WaitKind, ticket: &mut Ticket, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_empty() && !self.is_finished() {
            wait::register(&self.recv_waiters.queue, kind as usize, ticket, cx);
            return Poll::Pending;
        }
        coop::poll_consume(cx)
    }

    #[inline(always)]
    fn poll_recv(
        &self,
        kind: WaitKind,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
    ) -> Poll<Option<T>> {
        ready!(self.poll_ready(kind, ticket, cx));
        // Giving the end of the channel its own branch saves instructions on every message.
        let Some(message) = self.pop() else {
            wait::cancel(&self.recv_waiters.queue, ticket);
            return Poll::Ready(None);
        };
        // This may drop a waker whose destructor uses the channel, so the message is taken first.
        self.recv_waiters.queue.cancel(ticket);
        Poll::Ready(Some(message))
    }

    fn poll_recv_many(
        &self,
        ticket: &mut Ticket,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit == 0 {
            return coop::poll_consume(cx).map(|()| 0);
        }
        ready!(self.poll_ready(WaitKind::Future, ticket, cx));
        let count = self.pop_many(buffer, limit);
        self.recv_waiters.queue.cancel(ticket);
        Poll::Ready(count)
    }

    /// Leaves the queue, and passes on a wake-up whose message is still there.
    #[cold]
    fn cancel_recv(&self, ticket: &mut Ticket) {
        if let Some((_, Some(_))) = self.recv_waiters.queue.cancel(ticket)
            && !self.is_empty()
        {
            self.wake_from_queue();
        }
    }
}

/// A handle that counts as a receiver.
pub(crate) struct Rx<T> {
    channel: Rc<Channel<T>>,
    /// The `Stream` of `mpmc` waits with this, as it has no future to keep one in.
    ticket: NoDropTicket,
}

impl<T> Rx<T> {
    pub(super) fn new(channel: Rc<Channel<T>>) -> Self {
        channel.receivers.add();
        Self {
            channel,
            ticket: NoDropTicket::default(),
        }
    }

    /// As `poll_recv_alone`, where there may be other receivers.
    #[inline]
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.channel
            .poll_recv(WaitKind::Stream, &mut self.ticket, cx)
    }
}

impl<T> Clone for Rx<T> {
    fn clone(&self) -> Self {
        Self::new(Rc::clone(&self.channel))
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
        wait::cancel(&self.channel.recv_waiters.queue, &mut self.ticket);
        self.recv_waiters.only.clear();
        if self.receivers.remove() {
            self.close();
            let unread = self.messages.take();
            self.free_room(unread.len());
        }
    }
}
