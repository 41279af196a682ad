//! The fair queue that tasks suspend on.

use std::any::{Any, TypeId};
use std::cell::{Cell, OnceCell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use slab::Slab;

use super::turn;
use super::wait_nodes::{self, Node, Nodes, QueueId};
use super::wake::Wakeup;
use crate::key::Key;
use crate::table::{Place, Table};

/// How a waiter was woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    /// By [`WaitQueue::wake_one`] or [`WaitQueue::wake_front_if`]. A waiter that is cancelled
    /// after this should pass on what it was granted.
    Alone,
    /// By [`WaitQueue::wake_all`].
    WithAll,
}

/// A place in a [`WaitQueue`]. The default ticket is idle: it has no place.
///
/// Dropping a ticket does not give its place up. The future that holds it must call
/// [`WaitQueue::cancel`] when it is dropped.
#[derive(Debug)]
#[must_use = "a ticket keeps its place until it is polled to the end or cancelled"]
pub struct Ticket(Place);

impl Ticket {
    /// Whether it has no place: it is new, or has been polled to the end, or cancelled.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.0 == Place::NONE
    }
}

impl Default for Ticket {
    #[inline]
    fn default() -> Self {
        Self(Place::NONE)
    }
}

/// A queue that tasks on one thread suspend on: FRED's thread queue.
///
/// Waiters are woken first in, first out. Joining and leaving take constant time, and allocate
/// nothing once warm. It works under any executor.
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
/// To build a primitive of your own, keep a [`Ticket`] in its future, and use
/// [`enqueue`](Self::enqueue), [`poll`](Self::poll), [`cancel`](Self::cancel) and
/// [`wake_front_if`](Self::wake_front_if). Each waiter then carries a `T`, such as how many
/// permits it needs.
pub struct WaitQueue<T: 'static = ()> {
    nodes: OnceCell<Rc<Nodes>>,
    id: Cell<QueueId>,
    front: Cell<Place>,
    back: Cell<Place>,
    waiting: Cell<u32>,
    /// Waiting or woken.
    tickets: Cell<u32>,
    round: Cell<u32>,
    label: &'static str,
    holder: Cell<Key>,
    /// Not used when `T` is `()`.
    data: OnceCell<Box<RefCell<Slab<T>>>>,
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
    /// Makes an empty queue that diagnostics call `label`.
    pub const fn labelled(label: &'static str) -> Self {
        Self {
            nodes: OnceCell::new(),
            id: Cell::new(QueueId(0)),
            front: Cell::new(Place::NONE),
            back: Cell::new(Place::NONE),
            waiting: Cell::new(0),
            tickets: Cell::new(0),
            round: Cell::new(0),
            label,
            holder: Cell::new(Key::NONE),
            data: OnceCell::new(),
        }
    }

    /// How many wait and have not been woken.
    #[inline]
    pub fn len(&self) -> usize {
        self.waiting.get() as usize
    }

    /// Whether nobody waits to be woken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.get() == 0
    }

    /// Wakes the waiter at the front, and tells whether there was one.
    #[inline]
    pub fn wake_one(&self) -> bool {
        let waits = !self.is_empty();
        if waits {
            self.wake_front(Woken::Alone);
        }
        waits
    }

    /// Wakes all who wait now, in order, and tells how many they were.
    #[inline]
    pub fn wake_all(&self) -> usize {
        if self.is_empty() {
            0
        } else {
            self.wake_round()
        }
    }

    fn wake_round(&self) -> usize {
        // A foreign waker may join the queue again before this returns.
        let round = self.round.replace(self.round.get().wrapping_add(1));
        let mut woken = 0;
        while !self.is_empty() && self.table().borrow()[self.front.get()].round == round {
            self.wake_front(Woken::WithAll);
            woken += 1;
        }
        woken
    }

    /// Wakes the waiter at the front if `condition` holds for its data, and tells whether it did.
    /// The condition may change the data either way.
    ///
    /// # Panics
    /// It may panic if `condition` uses this queue.
    #[inline]
    pub fn wake_front_if(&self, condition: impl FnOnce(&mut T) -> bool) -> bool {
        if self.is_empty() {
            return false;
        }
        let holds = match unit::<T>() {
            Some(mut unit) => condition(&mut unit),
            None => {
                let key = self.table().borrow()[self.front.get()].data;
                condition(&mut self.data().borrow_mut()[key as usize])
            }
        };
        holds && self.wake_one()
    }

    /// Joins the back of the queue with `data`, to be woken through `waker`.
    #[inline]
    pub fn enqueue(&self, data: T, waker: &Waker) -> Ticket {
        let wakeup = Wakeup::new(waker);
        let data = match unit::<T>() {
            Some(_) => 0,
            None => self.data().borrow_mut().insert(data) as u32,
        };
        let mut table = self.table().borrow_mut();
        let back = self.back.get();
        let place = table.insert(Node {
            wakeup,
            woken: None,
            queue: self.id.get(),
            previous: back,
            next: Place::NONE,
            data,
            round: self.round.get(),
            label: self.label,
            holder: self.holder.get(),
        });
        match back {
            Place::NONE => self.front.set(place),
            back => table[back].next = place,
        }
        self.back.set(place);
        self.waiting.update(|waiting| waiting + 1);
        self.tickets.update(|tickets| tickets + 1);
        Ticket(place)
    }

    /// Once the ticket has been woken, gives its data back and leaves the ticket idle. Until
    /// then, makes the waker of `cx` the one to wake.
    ///
    /// # Panics
    /// If the ticket is idle, or belongs to another queue.
    #[inline]
    #[track_caller]
    pub fn poll(&self, ticket: &mut Ticket, cx: &mut Context<'_>) -> Poll<(T, Woken)> {
        let mut table = self.table().borrow_mut();
        let node = self.node_of(&mut table, ticket);
        let Some(woken) = node.woken else {
            if !node.wakeup.will_wake(cx.waker()) {
                drop(table);
                self.replace_waker(ticket, cx.waker());
            }
            return Poll::Pending;
        };
        let node = table.remove(ticket.0);
        drop(table);
        Poll::Ready((self.close(ticket, node), woken))
    }

    #[cold]
    fn replace_waker(&self, ticket: &Ticket, waker: &Waker) {
        let wakeup = Wakeup::new(waker);
        let mut table = self.table().borrow_mut();
        let node = self.node_of(&mut table, ticket);
        let (replaced, woken) = (mem::replace(&mut node.wakeup, wakeup), node.woken);
        drop(table);
        drop(replaced);
        // Cloning the waker ran foreign code, which may have woken the old one.
        if woken.is_some() {
            waker.wake_by_ref();
        }
    }

    /// Gives up the ticket's place and leaves it idle. Returns its data and, if it had been woken,
    /// how; or `None` if it was idle already.
    ///
    /// # Panics
    /// If the ticket belongs to another queue.
    #[inline]
    #[track_caller]
    pub fn cancel(&self, ticket: &mut Ticket) -> Option<(T, Option<Woken>)> {
        (!ticket.is_idle()).then(|| self.remove(ticket))
    }

    fn remove(&self, ticket: &mut Ticket) -> (T, Option<Woken>) {
        let mut table = self.table().borrow_mut();
        let woken = self.node_of(&mut table, ticket).woken;
        let node = table.remove(ticket.0);
        if woken.is_none() {
            self.unlink(&mut table, node.previous, node.next);
        }
        drop(table);
        (self.close(ticket, node), woken)
    }

    /// Records that the running task holds what the waiters want, so that diagnostics can name
    /// cycles. This lasts until [`clear_holder`](Self::clear_holder), or until a waiter is woken.
    #[inline]
    pub fn set_holder(&self) {
        self.change_holder(turn::key());
    }

    /// Undoes [`set_holder`](Self::set_holder).
    #[inline]
    pub fn clear_holder(&self) {
        self.change_holder(Key::NONE);
    }

    #[inline]
    fn change_holder(&self, holder: Key) {
        self.holder.set(holder);
        if !self.is_empty() {
            self.table().borrow_mut()[self.front.get()].holder = holder;
        }
    }

    fn wake_front(&self, woken: Woken) {
        let mut table = self.table().borrow_mut();
        let node = &mut table[self.front.get()];
        node.woken = Some(woken);
        let (wakeup, next) = (
            mem::replace(&mut node.wakeup, Wakeup::Task(Key::NONE)),
            node.next,
        );
        self.holder.set(Key::NONE);
        self.unlink(&mut table, Place::NONE, next);
        drop(table);
        wakeup.wake();
    }

    /// Closes the gap that a waiter leaves between these two.
    #[inline]
    fn unlink(&self, table: &mut Table<Node>, previous: Place, next: Place) {
        match previous {
            Place::NONE => self.front.set(next),
            previous => table[previous].next = next,
        }
        match next {
            Place::NONE => self.back.set(previous),
            next => {
                let node = &mut table[next];
                (node.previous, node.holder) = (previous, self.holder.get());
            }
        }
        self.waiting.update(|waiting| waiting - 1);
    }

    /// Finishes with a ticket whose node has left the table.
    #[inline]
    fn close(&self, ticket: &mut Ticket, node: Node) -> T {
        ticket.0 = Place::NONE;
        self.tickets.update(|tickets| tickets - 1);
        unit().unwrap_or_else(|| self.data().borrow_mut().remove(node.data as usize))
    }

    #[inline]
    #[track_caller]
    fn node_of<'t>(&self, table: &'t mut Table<Node>, ticket: &Ticket) -> &'t mut Node {
        table
            .get_mut(ticket.0)
            .filter(|node| node.queue == self.id.get())
            .expect(
                "this ticket has no place in this queue: use the one that its `enqueue` returned",
            )
    }

    #[inline]
    fn table(&self) -> &RefCell<Table<Node>> {
        let nodes = self.nodes.get_or_init(|| {
            let nodes = wait_nodes::share();
            self.id.set(nodes.next_queue_id());
            nodes
        });
        &nodes.table
    }

    #[inline]
    fn data(&self) -> &RefCell<Slab<T>> {
        self.data.get_or_init(Box::default)
    }

    /// Frees the nodes of tickets that were forgotten.
    #[cold]
    fn sweep(&self) {
        let mut table = self.table().borrow_mut();
        let ours = table.iter().filter(|(_, node)| node.queue == self.id.get());
        let places: Vec<Place> = ours.map(|(place, _)| place).collect();
        let nodes: Vec<Node> = places
            .into_iter()
            .map(|place| table.remove(place))
            .collect();
        drop(table);
        drop(nodes);
    }
}

/// `()`, if that is what `T` is. Such data needs no storage.
#[inline]
fn unit<T: 'static>() -> Option<T> {
    let is_unit = TypeId::of::<T>() == TypeId::of::<()>();
    is_unit.then(|| {
        (&mut Some(()) as &mut dyn Any)
            .downcast_mut::<Option<T>>()?
            .take()
    })?
}

impl<T> Drop for WaitQueue<T> {
    #[inline]
    fn drop(&mut self) {
        if self.tickets.get() != 0 {
            self.sweep();
        }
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
            .field("label", &self.label)
            .field("len", &self.len())
            .finish()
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
        if let Some(((), Some(Woken::Alone))) = self.queue.cancel(&mut self.ticket) {
            self.queue.wake_one();
        }
    }
}
