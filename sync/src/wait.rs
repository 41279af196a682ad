//! Waiting for a condition whose every change wakes the whole queue.

use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use fred_executor::wait_queue::Ticket;

/// A ticket whose owner's destructor leaves it idle. Sparing the ticket's own destructor keeps the
/// owner's small enough to be inlined.
pub(crate) type Place = ManuallyDrop<Ticket>;

/// Makes sure that `ticket` waits in `queue` with the waker of `cx`.
#[inline(always)]
pub(crate) fn park<T>(queue: &WaitQueue<T>, data: T, ticket: &mut Ticket, cx: &mut Context<'_>) {
    if ticket.is_idle() || !still_waits(queue, ticket, cx) {
        *ticket = queue.enqueue(data, cx.waker());
    }
}

#[inline(never)]
fn park_out_of_line(queue: &WaitQueue, ticket: &mut Ticket, cx: &mut Context<'_>) {
    park(queue, (), ticket, cx);
}

#[cold]
fn still_waits<T>(queue: &WaitQueue<T>, ticket: &mut Ticket, cx: &mut Context<'_>) -> bool {
    queue.poll(ticket, cx).is_pending()
}

/// Gives up the ticket's place, if it has one. For destructors, where it rarely does.
#[inline]
pub(crate) fn leave<T>(queue: &WaitQueue<T>, ticket: &mut Ticket) {
    #[cold]
    fn cancel<T>(queue: &WaitQueue<T>, ticket: &mut Ticket) {
        queue.cancel(ticket);
    }

    if !ticket.is_idle() {
        cancel(queue, ticket);
    }
}

/// Leaves the queue and spends the budget if `is_ready`, and otherwise waits in the queue.
#[inline(always)]
pub(crate) fn poll_until(
    queue: &WaitQueue,
    ticket: &mut Ticket,
    cx: &mut Context<'_>,
    is_ready: bool,
) -> Poll<()> {
    if is_ready {
        queue.cancel(ticket);
        coop::poll_consume(cx)
    } else {
        park_out_of_line(queue, ticket, cx);
        Poll::Pending
    }
}

/// Waits in `queue` until `is_ready`.
#[inline]
pub(crate) fn until(queue: &WaitQueue, is_ready: impl Fn() -> bool) -> impl Future<Output = ()> {
    struct Waiter<'a>(&'a WaitQueue, Place);

    impl Drop for Waiter<'_> {
        #[inline]
        fn drop(&mut self) {
            leave(self.0, &mut self.1);
        }
    }

    let mut waiter = Waiter(queue, Place::default());
    poll_fn(move |cx| {
        let Waiter(queue, ticket) = &mut waiter;
        poll_until(queue, ticket, cx, is_ready())
    })
}
