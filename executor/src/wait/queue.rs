//! The fair queue that tasks suspend on.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::current_poll;
use super::data::Store;
use super::list::{self, List};
use super::nodes::{self, Node};

/// Which method of a [`WaitQueue`] woke a waiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Woken {
    /// By [`WaitQueue::wake_one`] or [`WaitQueue::wake_front_if`]. A waiter that is cancelled
    /// after this should pass on what it was granted.
    Alone,
    /// By [`WaitQueue::wake_all`].
    WithAll,
    /// By [`WaitQueue::wake_last`]. As after `Alone`, a cancelled waiter should pass it on.
    Last,
}

/// A waiter's place in a [`WaitQueue`].
///
/// A ticket that has no place, such as the default one, is *idle*.
///
/// Dropping a ticket does not give its place up. The future that holds it must call
/// [`WaitQueue::cancel`] when it is dropped.
#[derive(Default)]
#[must_use = "a ticket keeps its place until it is polled to the end or cancelled"]
pub struct Ticket(Option<Rc<Node>>);

impl Ticket {
    /// Whether it has no place: it is new, or has been polled to the end, or cancelled.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket")
            .field("is_idle", &self.is_idle())
            .finish()
    }
}

/// A fair queue in which tasks on one thread wait until they are woken.
///
/// Locks and channels are built on it. It is what the FRED model calls a thread queue.
///
/// Waiters are woken first in, first out. Joining and leaving take constant time, and reuse memory,
/// so in a steady state they allocate nothing. It works under any executor.
///
/// A wake-up with nobody waiting is not remembered, so wait in a loop on your own condition:
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use fred_executor::{WaitQueue, run, spawn};
///
/// run(async {
///     let gate = Rc::new((Cell::new(false), WaitQueue::new()));
///     let opener = Rc::clone(&gate);
///     spawn(async move {
///         opener.0.set(true);
///         assert_eq!(opener.1.wake_all(), 1);
///     });
///     while !gate.0.get() {
///         gate.1.wait().await;
///     }
/// });
/// ```
///
/// To build a lock or channel of your own, keep a [`Ticket`] in its future, and use
/// [`enqueue`](Self::enqueue), [`poll`](Self::poll), [`cancel`](Self::cancel) and
/// [`wake_front_if`](Self::wake_front_if). Each waiter then carries a `T`, such as how many
/// permits it needs. A new queue allocates nothing if `T` is `()` or `usize`.
pub struct WaitQueue<T: 'static = ()> {
    list: List,
    data: Store<T>,
}

impl WaitQueue {
    /// Makes an empty queue. For waiters that carry data, use `default` or
    /// [`labelled`](Self::labelled).
    pub const fn new() -> Self {
        Self::labelled("WaitQueue")
    }

    /// Waits to be woken. The future joins the queue when it is first polled.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place. If [`wake_one`](Self::wake_one) had already chosen
    /// it, the next waiter is woken instead.
    pub fn wait(&self) -> Wait<'_> {
        Wait {
            queue: self,
            ticket: Ticket::default(),
        }
    }
}

impl<T> WaitQueue<T> {
    /// Makes an empty queue that a [dump](crate::dump()) calls `label`.
    pub const fn labelled(label: &'static str) -> Self {
        Self {
            list: List::new(label),
            data: Store::new(),
        }
    }

    /// How many waiters are in the queue, not counting those that have been woken.
    #[inline]
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether nobody waits to be woken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.len() == 0
    }

    /// Wakes the waiter at the front, and tells whether there was one.
    #[inline(always)]
    pub fn wake_one(&self) -> bool {
        self.list.wake_front_if(Woken::Alone, |_| true)
    }

    /// Wakes the waiter at the back, and tells whether there was one.
    pub fn wake_last(&self) -> bool {
        let waits = !self.is_empty();
        if waits {
            self.list.wake_back();
        }
        waits
    }

    /// Wakes every waiter, in order, and returns how many there were.
    #[inline]
    pub fn wake_all(&self) -> usize {
        if self.is_empty() {
            0
        } else {
            self.list.wake_all()
        }
    }

    /// Wakes the waiter at the front if `condition` holds for its data, and tells whether it did.
    /// The condition may change the data either way.
    ///
    /// # Panics
    /// It may panic if `condition` uses this queue.
    #[inline]
    pub fn wake_front_if(&self, condition: impl FnOnce(&mut T) -> bool) -> bool {
        let Some(mut word) = self.list.front_data() else {
            return false;
        };
        let holds = self.data.update(&mut word, condition);
        self.list.wake_front_if(Woken::Alone, |node| {
            node.data.set(word);
            holds
        })
    }

    /// Adds a waiter that carries `data` to the back of the queue, and returns its ticket.
    ///
    /// It will be woken through `waker`.
    #[inline(always)]
    pub fn enqueue(&self, data: T, waker: &Waker) -> Ticket {
        Ticket(Some(self.list.push(self.data.put(data), waker)))
    }

    /// Whether the ticket has been woken. Unlike [`poll`](Self::poll), it changes nothing.
    ///
    /// # Panics
    /// If the ticket is idle, or belongs to another queue.
    #[track_caller]
    pub fn is_woken(&self, ticket: &Ticket) -> bool {
        self.node_of(ticket).woken.get().is_some()
    }

    /// Polls for the ticket to be woken.
    ///
    /// Once it has been, this returns its data and how it was woken, and leaves the ticket idle.
    /// Until then, it makes the waker of `cx` the one to wake.
    ///
    /// # Panics
    /// If the ticket is idle, or belongs to another queue.
    #[inline(always)]
    #[track_caller]
    pub fn poll(&self, ticket: &mut Ticket, cx: &mut Context<'_>) -> Poll<(T, Woken)> {
        let node = self.node_of(ticket);
        let Some(woken) = node.woken.get() else {
            list::set_waker(node, cx.waker());
            return Poll::Pending;
        };
        let word = node.data.get();
        if let Some(node) = ticket.0.take() {
            nodes::recycle(node);
        }
        Poll::Ready((self.data.take(word), woken))
    }

    /// Gives up the ticket's place, and leaves it idle.
    ///
    /// Returns its data and, if it had been woken, how; or `None` if it was idle already.
    ///
    /// # Panics
    /// If the ticket belongs to another queue.
    #[inline(always)]
    #[track_caller]
    pub fn cancel(&self, ticket: &mut Ticket) -> Option<(T, Option<Woken>)> {
        if ticket.is_idle() {
            return None;
        }
        let node = self.node_of(ticket);
        let (word, woken) = (node.data.get(), node.woken.get());
        match woken {
            Some(_) => nodes::recycle(ticket.0.take()?),
            None => self.list.remove(ticket.0.take()?),
        }
        Some((self.data.take(word), woken))
    }

    #[inline(always)]
    #[track_caller]
    fn node_of<'t>(&self, ticket: &'t Ticket) -> &'t Node {
        let node = ticket.0.as_deref().filter(|node| self.list.owns(node));
        node.expect(
            "this ticket has no place in this queue: use the one that its `enqueue` returned",
        )
    }

    /// Records that the running task holds what the waiters want, such as a lock.
    ///
    /// A [dump](crate::dump()) can then name tasks that wait for each other. The record lasts until
    /// [`clear_holder`](Self::clear_holder), or until a waiter is woken.
    #[inline]
    pub fn set_holder(&self) {
        self.list.set_holder(current_poll::id());
    }

    /// Forgets the task that [`set_holder`](Self::set_holder) recorded.
    #[inline]
    pub fn clear_holder(&self) {
        self.list.set_holder(None);
    }
}

impl<T> Default for WaitQueue<T> {
    fn default() -> Self {
        Self::labelled("WaitQueue")
    }
}

impl<T> fmt::Debug for WaitQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitQueue")
            .field("label", &self.list.label)
            .field("len", &self.len())
            .finish()
    }
}

impl WaitQueue<usize> {
    /// Gives up to `amount` to the waiter at the front, and returns what is left over.
    ///
    /// It is for queues such as a semaphore's, where a waiter's data is how much it still needs.
    /// The waiter is woken once that reaches zero.
    #[inline(always)]
    pub fn pay_front(&self, mut amount: usize) -> usize {
        self.list.wake_front_if(Woken::Alone, |node| {
            let paid = amount.min(node.data.get());
            amount -= paid;
            node.data.update(|lacking| lacking - paid);
            node.data.get() == 0
        });
        amount
    }
}

/// The future of [`WaitQueue::wait`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct Wait<'a> {
    queue: &'a WaitQueue,
    ticket: Ticket,
}

impl Future for Wait<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.ticket.is_idle() {
            self.ticket = self.queue.enqueue((), cx.waker());
            return Poll::Pending;
        }
        self.queue.poll(&mut self.ticket, cx).map(drop)
    }
}

impl Drop for Wait<'_> {
    #[inline]
    fn drop(&mut self) {
        match self.queue.cancel(&mut self.ticket) {
            Some(((), Some(Woken::Alone))) => _ = self.queue.wake_one(),
            Some(((), Some(Woken::Last))) => _ = self.queue.wake_last(),
            _ => {}
        }
    }
}
