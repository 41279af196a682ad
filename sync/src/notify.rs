//! A wake-up that carries no data.

use std::cell::Cell;
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use fred_executor::wait_queue::Woken;

use crate::wait::NoDropTicket;

/// A way to wake one waiting task, or all of them, without sending any data.
///
/// If [`notify_one`](Self::notify_one) finds nobody waiting, that is remembered, and the next wait
/// ends at once. Several such calls count as one.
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
    stored: Cell<bool>,
    /// How many times `notify_waiters` has been called.
    generation: Cell<u64>,
    queue: WaitQueue,
}

impl Notify {
    /// Makes a `Notify` with no notification remembered.
    pub const fn new() -> Self {
        Self {
            stored: Cell::new(false),
            generation: Cell::new(0),
            queue: WaitQueue::labelled("Notify"),
        }
    }

    /// Waits for a notification.
    ///
    /// The future sees every [`notify_waiters`](Self::notify_waiters) from now on, but joins the
    /// queue for [`notify_one`](Self::notify_one) only when it is first polled or
    /// [enabled](Notified::enable).
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If it had been chosen by `notify_one` or
    /// `notify_last`, that call is made again.
    #[inline]
    pub fn notified(&self) -> Notified<'_> {
        Notified(Waiter::new(self))
    }

    /// Waits for a notification, with a future that keeps the `Rc`, and so can move to another
    /// task.
    ///
    /// Otherwise it is [`notified`](Self::notified).
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If it had been chosen by `notify_one` or
    /// `notify_last`, that call is made again.
    pub fn notified_owned(self: Rc<Self>) -> OwnedNotified {
        OwnedNotified(Waiter::new(self))
    }

    /// Wakes the task that has waited longest or, if none waits, lets the next wait end at once.
    #[inline]
    pub fn notify_one(&self) {
        if !self.queue.wake_one() {
            self.stored.set(true);
        }
    }

    /// Wakes the task that began to wait last or, if none waits, lets the next wait end at once.
    pub fn notify_last(&self) {
        if !self.queue.wake_last() {
            self.stored.set(true);
        }
    }

    /// Ends the wait of every [`notified`](Self::notified) future that exists now, polled or not.
    /// Nothing is remembered for later ones.
    pub fn notify_waiters(&self) {
        self.generation.update(|generation| generation + 1);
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
    generation: u64,
    ticket: NoDropTicket,
    done: bool,
}

impl<N: Deref<Target = Notify>> Waiter<N> {
    #[inline]
    fn new(notify: N) -> Self {
        Self {
            generation: notify.generation.get(),
            notify,
            ticket: NoDropTicket::default(),
            done: false,
        }
    }

    #[inline]
    fn is_notified(&self) -> bool {
        self.done || self.generation != self.notify.generation.get()
    }

    /// Takes a notification that is there already, or else joins the queue.
    #[inline(always)]
    fn start(&mut self, waker: &Waker) {
        self.done = self.is_notified() || self.notify.stored.take();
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
            if self.is_notified() || self.notify.stored.get() {
                ready!(coop::poll_overdraw(cx));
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

macro_rules! notified {
    ($future:ident $(<$lifetime:lifetime>)?, $method:literal, $notify:ty) => {
        #[doc = concat!("The future of [`Notify::", $method, "`].")]
        #[derive(Debug)]
        #[must_use = "futures do nothing unless they are awaited"]
        pub struct $future$(<$lifetime>)?(Waiter<$notify>);

        impl$(<$lifetime>)? $future$(<$lifetime>)? {
            /// Joins the queue without being polled, and tells whether it has been notified.
            pub fn enable(self: Pin<&mut Self>) -> bool {
                self.get_mut().0.enable()
            }
        }

        impl$(<$lifetime>)? Future for $future$(<$lifetime>)? {
            type Output = ();

            #[inline(always)]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.get_mut().0.poll(cx)
            }
        }
    };
}

notified!(Notified<'a>, "notified", &'a Notify);
notified!(OwnedNotified, "notified_owned", Rc<Notify>);
