//! A wake-up that carries no data.

use std::cell::Cell;
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use fred_executor::WaitQueue;
use fred_executor::wait_queue::Woken;

use crate::budget;
use crate::wait::Place;

/// Wakes one waiting task or all of them. It remembers one `notify_one` that found nobody waiting.
///
/// ```
/// # fred_executor::run(async {
/// let notify = fred_sync::Notify::new();
/// notify.notify_one();
/// notify.notify_one();
/// notify.notified().await;
/// assert!(!std::pin::pin!(notify.notified()).enable());
/// # });
/// ```
#[derive(Debug)]
pub struct Notify {
    remembered: Cell<bool>,
    /// How many times `notify_waiters` has been called.
    broadcasts: Cell<u64>,
    queue: WaitQueue,
}

impl Notify {
    /// Makes one with no notification remembered.
    pub const fn new() -> Self {
        Self {
            remembered: Cell::new(false),
            broadcasts: Cell::new(0),
            queue: WaitQueue::labelled("Notify"),
        }
    }

    /// Waits for a notification. The future sees every [`notify_waiters`](Self::notify_waiters)
    /// from now on, but joins the queue for [`notify_one`](Self::notify_one) only when it is first
    /// polled or [enabled](Notified::enable).
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If it had been chosen by `notify_one` or
    /// `notify_last`, that call is made again.
    #[inline]
    pub fn notified(&self) -> Notified<'_> {
        Notified(Waiter::new(self))
    }

    /// As [`notified`](Self::notified), for a future that keeps this alive.
    ///
    /// # Cancel safety
    /// As for `notified`.
    pub fn notified_owned(self: Rc<Self>) -> OwnedNotified {
        OwnedNotified(Waiter::new(self))
    }

    /// Wakes the task that has waited longest or, if none waits, lets the next wait end at once.
    #[inline]
    pub fn notify_one(&self) {
        if !self.queue.wake_one() {
            self.remembered.set(true);
        }
    }

    /// As [`notify_one`](Self::notify_one), but wakes the newest waiter.
    pub fn notify_last(&self) {
        if !self.queue.wake_last() {
            self.remembered.set(true);
        }
    }

    /// Completes every future that exists now. Nothing is remembered for later ones.
    pub fn notify_waiters(&self) {
        self.broadcasts.update(|broadcasts| broadcasts + 1);
        self.queue.wake_all();
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self::new()
    }
}

#[derive(Debug)]
struct Waiter<N: Deref<Target = Notify>> {
    notify: N,
    broadcasts: u64,
    ticket: Place,
    done: bool,
}

impl<N: Deref<Target = Notify>> Waiter<N> {
    #[inline]
    fn new(notify: N) -> Self {
        Self {
            broadcasts: notify.broadcasts.get(),
            notify,
            ticket: Place::default(),
            done: false,
        }
    }

    #[inline]
    fn needs_no_notification(&self) -> bool {
        self.done || self.broadcasts != self.notify.broadcasts.get()
    }

    /// Takes a notification that is there already, or else joins the queue.
    #[inline(always)]
    fn start(&mut self, waker: &Waker) {
        self.done = self.needs_no_notification() || self.notify.remembered.take();
        if !self.done {
            *self.ticket = self.notify.queue.enqueue((), waker);
        }
    }

    fn enable(&mut self) -> bool {
        if self.ticket.is_idle() {
            self.start(Waker::noop());
        } else if self.notify.queue.is_woken(&self.ticket) {
            self.notify.queue.cancel(&mut self.ticket);
            self.done = true;
        }
        self.done
    }

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.ticket.is_idle() {
            if self.needs_no_notification() || self.notify.remembered.get() {
                ready!(budget::poll_acquire(cx));
            }
            self.start(cx.waker());
        } else {
            self.done = self.notify.queue.poll(&mut self.ticket, cx).is_ready();
        }
        if self.done {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    #[cold]
    fn cancel(&mut self) {
        match self.notify.queue.cancel(&mut self.ticket) {
            Some(((), Some(Woken::Alone))) => self.notify.notify_one(),
            Some(((), Some(Woken::Last))) => self.notify.notify_last(),
            _ => {}
        }
    }
}

impl<N: Deref<Target = Notify>> Drop for Waiter<N> {
    #[inline]
    fn drop(&mut self) {
        if !self.ticket.is_idle() {
            self.cancel();
        }
    }
}

/// The future of [`Notify::notified`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct Notified<'a>(Waiter<&'a Notify>);

impl Notified<'_> {
    /// Joins the queue without being polled, and tells whether it has been notified.
    pub fn enable(self: Pin<&mut Self>) -> bool {
        self.get_mut().0.enable()
    }
}

impl Future for Notified<'_> {
    type Output = ();

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.get_mut().0.poll(cx)
    }
}

/// The future of [`Notify::notified_owned`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct OwnedNotified(Waiter<Rc<Notify>>);

impl OwnedNotified {
    /// Joins the queue without being polled, and tells whether it has been notified.
    pub fn enable(self: Pin<&mut Self>) -> bool {
        self.get_mut().0.enable()
    }
}

impl Future for OwnedNotified {
    type Output = ();

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.get_mut().0.poll(cx)
    }
}
