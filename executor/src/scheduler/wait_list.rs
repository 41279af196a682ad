//! One wait queue's doubly linked list, threaded through this thread's nodes.
//!
//! Wakers are cloned, woken and dropped only while the nodes are not borrowed and the list is
//! whole, as a foreign one may use any queue.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem;
use std::task::Waker;

use super::wait_nodes::{self, Node, QueueId};
use super::wait_queue::Woken;
use super::wake::Wakeup;
use crate::key::Key;
use crate::table::{Place, Table};

pub(super) struct List {
    id: Cell<QueueId>,
    holder: Cell<Key>,
    /// The two ends mean nothing while nobody waits.
    front: Cell<Place>,
    back: Cell<Place>,
    waiting: Cell<u32>,
    /// Waiting or woken.
    nodes: Cell<u32>,
    round: Cell<u16>,
    pub label: &'static str,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl List {
    #[inline]
    pub const fn new(label: &'static str) -> Self {
        Self {
            id: Cell::new(QueueId::NONE),
            holder: Cell::new(Key::NONE),
            front: Cell::new(Place(0)),
            back: Cell::new(Place(0)),
            waiting: Cell::new(0),
            nodes: Cell::new(0),
            round: Cell::new(0),
            label,
            stays_on_its_thread: PhantomData,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.waiting.get() as usize
    }

    #[inline]
    pub fn push(&self, data: usize, wakeup: Wakeup) -> Place {
        if self.id.get() == QueueId::NONE {
            self.id.set(QueueId::next());
        }
        wait_nodes::borrow(|table| {
            let node = || Node {
                wakeup,
                woken: None,
                queue: self.id.get(),
                previous: self.back.get(),
                next: Place::NONE,
                data,
                round: self.round.get(),
                label: self.label,
                holder: match self.len() {
                    0 => self.holder.get(),
                    _ => Key::NONE,
                },
            };
            let place = table.insert_with(node, wait_nodes::arm_reaper);
            match self.len() {
                0 => self.front.set(place),
                _ => table[self.back.get()].next = place,
            }
            self.back.set(place);
            self.waiting.update(|waiting| waiting + 1);
            self.nodes.update(|nodes| nodes + 1);
            place
        })
    }

    /// Somebody must be waiting.
    #[inline]
    pub fn front_data(&self) -> usize {
        wait_nodes::borrow(|table| table[self.front.get()].data)
    }

    /// Somebody must be waiting. `condition` must run no foreign code.
    #[inline]
    pub fn wake_front_if(&self, how: Woken, condition: impl FnOnce(&mut Node) -> bool) -> bool {
        let wakeup = wait_nodes::borrow(|table| {
            let node = &mut table[self.front.get()];
            condition(node).then(|| {
                self.front.set(node.next);
                self.waiting.update(|waiting| waiting - 1);
                self.holder.set(Key::NONE);
                mark_woken(node, how)
            })
        });
        wakeup.map(Wakeup::wake).is_some()
    }

    /// Somebody must be waiting.
    pub fn wake_back(&self) {
        self.set_holder(Key::NONE);
        wait_nodes::borrow(|table| {
            let place = self.back.get();
            self.unlink(table, place);
            mark_woken(&mut table[place], Woken::Last)
        })
        .wake();
    }

    #[inline]
    pub fn wake_all(&self) -> usize {
        // A foreign waker may join the queue again before this returns.
        self.round.update(|round| round.wrapping_add(1));
        let joined_before = |node: &mut Node| node.round != self.round.get();
        let mut woken = 0;
        while self.len() != 0 && self.wake_front_if(Woken::WithAll, joined_before) {
            woken += 1;
        }
        woken
    }

    /// `None` if the place is not in this list.
    pub fn is_woken(&self, place: Place) -> Option<bool> {
        wait_nodes::borrow(|table| Some(self.node(table, place)?.woken.is_some()))
    }

    /// `None` if the place is not in this list.
    pub fn set_waker(&self, place: Place, waker: &Waker) -> Option<()> {
        if wait_nodes::borrow(|table| Some(self.node(table, place)?.wakeup.will_wake(waker)))? {
            return Some(());
        }
        let mut wakeup = Wakeup::new(waker);
        let is_woken = wait_nodes::borrow(|table| {
            let node = self.node(table, place)?;
            if node.woken.is_none() {
                mem::swap(&mut node.wakeup, &mut wakeup);
            }
            Some(node.woken.is_some())
        })?;
        // Cloning the waker ran foreign code, which may have woken the old one.
        if is_woken {
            wakeup.wake();
        }
        Some(())
    }

    #[inline]
    pub fn remove_if_woken(&self, place: Place) -> Option<(usize, Woken)> {
        let is_due = |node: &Node| node.woken.is_some() && node.queue == self.id.get();
        let removed = wait_nodes::borrow(|table| {
            // A woken node holds no waker, so it has nothing to drop.
            let node = mem::ManuallyDrop::new(table.remove_if(place, is_due)?);
            Some((node.data, node.woken?))
        })?;
        self.count_removal();
        Some(removed)
    }

    /// Leaves `place` as `Place::NONE`. Returns `None` if it is not in this list.
    #[inline]
    pub fn remove(&self, place: &mut Place) -> Option<(usize, Option<Woken>)> {
        match self.remove_if_woken(*place) {
            Some((data, woken)) => {
                *place = Place::NONE;
                Some((data, Some(woken)))
            }
            None => Some((self.remove_waiting(place)?, None)),
        }
    }

    fn remove_waiting(&self, place: &mut Place) -> Option<usize> {
        let node = wait_nodes::borrow(|table| {
            self.node(table, *place)?;
            self.unlink(table, *place);
            Some(table.remove(*place))
        })?;
        *place = Place::NONE;
        self.count_removal();
        Some(node.data)
    }

    #[inline]
    fn count_removal(&self) {
        self.nodes.update(|nodes| nodes - 1);
        wait_nodes::reap();
    }

    #[inline]
    pub fn set_holder(&self, holder: Key) {
        self.holder.set(holder);
        if self.len() != 0 {
            wait_nodes::borrow(|table| table[self.front.get()].holder = holder);
        }
    }

    fn unlink(&self, table: &mut Table<Node>, place: Place) {
        let Node { previous, next, .. } = table[place];
        self.waiting.update(|waiting| waiting - 1);
        if place == self.front.get() {
            self.front.set(next);
            if next != Place::NONE {
                table[next].holder = self.holder.get();
            }
            return;
        }
        table[previous].next = next;
        match next {
            Place::NONE => self.back.set(previous),
            next => table[next].previous = previous,
        }
    }

    fn node<'t>(&self, table: &'t mut Table<Node>, place: Place) -> Option<&'t mut Node> {
        let node = table.get_mut(place)?;
        (node.queue == self.id.get()).then_some(node)
    }

    /// Frees the nodes of tickets that were forgotten.
    #[cold]
    fn sweep(&self) {
        let nodes: Vec<Node> = wait_nodes::borrow(|table| {
            let ours = table.iter().filter(|(_, node)| node.queue == self.id.get());
            let places: Vec<Place> = ours.map(|(place, _)| place).collect();
            places.iter().map(|&place| table.remove(place)).collect()
        });
        drop(nodes);
        wait_nodes::reap();
    }
}

#[inline]
fn mark_woken(node: &mut Node, how: Woken) -> Wakeup {
    node.woken = Some(how);
    mem::replace(&mut node.wakeup, Wakeup::Task(Key::NONE))
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        if self.nodes.get() != 0 {
            self.sweep();
        }
    }
}
