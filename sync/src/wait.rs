//! Waiting in a `WaitQueue` or a `WaitSlot`.

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use fred_executor::wait_queue::{Ticket, WaitSlot};

/// A ticket that its owner cancels when it is dropped. Leaving out the ticket's own destructor
/// keeps the owner's small enough to be inlined.
pub(crate) type NoDropTicket = ManuallyDrop<Ticket>;

/// Makes a future that owns a ticket. It runs `poll` when it is polled, and `cancel` if it is
/// dropped while the ticket is in use. It compiles to less than an `async` block would.
#[inline]
pub(crate) fn future<S: Copy, T>(
    state: S,
    poll: impl FnMut(S, &mut NoDropTicket, &mut Context<'_>) -> Poll<T>,
    cancel: impl Fn(S, &mut Ticket),
) -> impl Future<Output = T> {
    WaitFuture {
        state,
        ticket: NoDropTicket::default(),
        poll,
        cancel,
    }
}

struct WaitFuture<S: Copy, P, C: Fn(S, &mut Ticket)> {
    state: S,
    ticket: NoDropTicket,
    poll: P,
    cancel: C,
}

// No field is ever pinned, not even a message that `poll` has captured.
impl<S: Copy, P, C: Fn(S, &mut Ticket)> Unpin for WaitFuture<S, P, C> {}

impl<S: Copy, T, P, C: Fn(S, &mut Ticket)> Future for WaitFuture<S, P, C>
where
    P: FnMut(S, &mut NoDropTicket, &mut Context<'_>) -> Poll<T>,
{
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        (this.poll)(this.state, &mut this.ticket, cx)
    }
}

impl<S: Copy, P, C: Fn(S, &mut Ticket)> Drop for WaitFuture<S, P, C> {
    #[inline]
    fn drop(&mut self) {
        if !self.ticket.is_idle() {
            (self.cancel)(self.state, &mut self.ticket);
        }
    }
}

/// Makes sure that `ticket` waits in `queue` with the waker of `cx`.
#[inline(always)]
pub(crate) fn register<T>(
    queue: &WaitQueue<T>,
    data: T,
    ticket: &mut Ticket,
    cx: &mut Context<'_>,
) {
    #[cold]
    fn is_pending<T>(queue: &WaitQueue<T>, ticket: &mut Ticket, cx: &mut Context<'_>) -> bool {
        queue.poll(ticket, cx).is_pending()
    }

    if ticket.is_idle() || !is_pending(queue, ticket, cx) {
        *ticket = queue.enqueue(data, cx.waker());
    }
}

/// As `WaitQueue::cancel`, with less inlined code for callers whose ticket is usually idle.
#[inline]
pub(crate) fn cancel<T>(queue: &WaitQueue<T>, ticket: &mut Ticket) {
    #[cold]
    fn out_of_line<T>(queue: &WaitQueue<T>, ticket: &mut Ticket) {
        queue.cancel(ticket);
    }

    if !ticket.is_idle() {
        out_of_line(queue, ticket);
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
    #[inline(never)]
    fn register_out_of_line(queue: &WaitQueue, ticket: &mut Ticket, cx: &mut Context<'_>) {
        register(queue, (), ticket, cx);
    }

    if is_ready {
        queue.cancel(ticket);
        coop::poll_consume(cx)
    } else {
        register_out_of_line(queue, ticket, cx);
        Poll::Pending
    }
}

/// Waits until `is_ready`. Whatever makes that true must wake the whole of `queue`.
#[inline]
pub(crate) fn until(queue: &WaitQueue, is_ready: impl Fn() -> bool) -> impl Future<Output = ()> {
    future(
        queue,
        move |queue, ticket, cx| poll_until(queue, ticket, cx, is_ready()),
        cancel,
    )
}

/// Makes a future that runs `poll`, and clears its `slot` if it is dropped while it waits there.
/// Whatever makes `poll` ready must wake the slot.
#[inline(always)]
pub(crate) fn alone<S, T>(
    state: &S,
    poll: impl FnMut(&S, &mut Context<'_>) -> Poll<T> + Unpin,
    slot: impl Fn(&S) -> &WaitSlot + Unpin,
) -> impl Future<Output = T> {
    AloneFuture {
        state,
        is_waiting: false,
        poll,
        slot,
    }
}

struct AloneFuture<'a, S, P, F: Fn(&S) -> &WaitSlot> {
    state: &'a S,
    is_waiting: bool,
    poll: P,
    slot: F,
}

impl<S, T, P, F: Fn(&S) -> &WaitSlot + Unpin> Future for AloneFuture<'_, S, P, F>
where
    P: FnMut(&S, &mut Context<'_>) -> Poll<T> + Unpin,
{
    type Output = T;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        let polled = (this.poll)(this.state, cx);
        this.is_waiting = polled.is_pending();
        polled
    }
}

impl<S, P, F: Fn(&S) -> &WaitSlot> Drop for AloneFuture<'_, S, P, F> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_waiting {
            (self.slot)(self.state).clear();
        }
    }
}
