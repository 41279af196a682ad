//! Receiving where there is only one receiver, which needs no place in a queue.

use std::task::{Context, Poll, ready};

use fred_executor::task::coop;

use super::{Channel, RecvWaiters};
use crate::wait;

impl<T> Channel<T> {
    #[inline(always)]
    pub fn recv_alone(&self) -> impl Future<Output = Option<T>> {
        wait::alone(
            self.cancel_poll(),
            #[inline(always)]
            |channel, cx| channel.poll_recv_alone(cx),
            |channel| &channel.recv_waiters.only,
        )
    }

    pub fn recv_many_alone(
        &self,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> impl Future<Output = usize> {
        wait::alone(
            self.cancel_poll(),
            move |channel, cx| channel.poll_recv_many_alone(cx, buffer, limit),
            |channel| &channel.recv_waiters.only,
        )
    }

    #[inline(always)]
    pub fn poll_recv_alone(&self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if self.is_empty() {
            return self.poll_finished(cx).map(|()| None);
        }
        ready!(coop::poll_consume(cx));
        Poll::Ready(self.pop())
    }

    pub fn poll_recv_many_alone(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        if limit != 0 && self.is_empty() {
            return self.poll_finished(cx).map(|()| 0);
        }
        ready!(coop::poll_consume(cx));
        Poll::Ready(self.pop_many(buffer, limit))
    }

    /// Cancels any wait left by a `poll_` method, so that its waker is not woken by mistake.
    #[inline(always)]
    fn cancel_poll(&self) -> &Self {
        self.recv_waiters.only.clear();
        self
    }

    /// With no message queued: waits, unless none can come.
    #[inline(always)]
    fn poll_finished(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_finished() {
            return coop::poll_consume(cx);
        }
        let RecvWaiters { only, label, .. } = &self.recv_waiters;
        only.register(label, cx.waker());
        Poll::Pending
    }
}
