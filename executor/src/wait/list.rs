//! One wait queue's doubly linked list.
//!
//! Wakers are cloned, woken and dropped only while the list is whole, as a foreign one may use it.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::task::Waker;

use super::nodes::{self, Link, Node, QueueId};
use super::queue::Woken;
use super::{Wakeup, current_poll, waker};
use crate::base::{Id, Key};

pub(super) struct List {
    id: Cell<QueueId>,
    holder: Cell<Option<Id>>,
    /// `drop` empties both ends, so they need no destructors of their own.
    front: ManuallyDrop<Link>,
    /// This is empty unless two or more wait, which makes a lone waiter cheaper.
    back: ManuallyDrop<Link>,
    len: Cell<u32>,
    round: Cell<u32>,
    pub label: &'static str,
}

impl List {
    #[inline]
    pub const fn new(label: &'static str) -> Self {
        Self {
            id: Cell::new(QueueId::NONE),
            holder: Cell::new(None),
            front: ManuallyDrop::new(Link::new()),
            back: ManuallyDrop::new(Link::new()),
            len: Cell::new(0),
            round: Cell::new(0),
            label,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.get() as usize
    }

    /// Whether the node joined this list, even if it has been woken since.
    #[inline]
    pub fn owns(&self, node: &Node) -> bool {
        node.queue.get() == self.id.get()
    }

    #[inline(always)]
    pub fn push(&self, data: usize, waker: &Waker) -> Rc<Node> {
        match waker::own_key(waker) {
            Some(task) => self.push_task(data, task),
            None => self.push_foreign(data, waker),
        }
    }

    #[inline(never)]
    fn push_foreign(&self, data: usize, waker: &Waker) -> Rc<Node> {
        let waker = waker.clone();
        let node = self.push_task(data, Key::NONE);
        node.foreign.set(Some(waker));
        node.poller.set(current_poll::id());
        node
    }

    #[inline(always)]
    fn push_task(&self, data: usize, task: Key) -> Rc<Node> {
        let node = nodes::obtain();
        if self.id.get() == QueueId::NONE {
            self.id.set(QueueId::next());
        }
        node.task.set(task);
        node.woken.set(None);
        node.queue.set(self.id.get());
        node.label.set(self.label);
        node.data.set(data);
        node.round.set(self.round.get());
        if self.len.replace(self.len.get() + 1) == 0 {
            node.holder.set(self.holder.get());
            self.front.fill(Some(Rc::clone(&node)));
        } else {
            let last = self.back.take().unwrap_or_else(|| self.share_front());
            node.holder.set(None);
            last.next.fill(Some(Rc::clone(&node)));
            node.previous.fill(Some(last));
            self.back.fill(Some(Rc::clone(&node)));
        }
        node
    }

    /// Another reference to the front node. The list must not be empty.
    #[inline]
    fn share_front(&self) -> Rc<Node> {
        let front = self.front.take().expect("somebody waits");
        self.front.fill(Some(Rc::clone(&front)));
        front
    }

    #[inline]
    pub fn front_data(&self) -> Option<usize> {
        self.front.peek(|node| node.data.get())
    }

    /// `condition` must run no foreign code.
    #[inline(always)]
    pub fn wake_front_if(&self, how: Woken, condition: impl FnOnce(&Node) -> bool) -> bool {
        let Some(node) = self.front.take() else {
            return false;
        };
        if !condition(&node) {
            self.front.fill(Some(node));
            return false;
        }
        self.holder.set(None);
        self.advance_front(&node);
        wake(node, how);
        true
    }

    /// Makes the node after `first`, which has been taken out of `front`, the front.
    #[inline(always)]
    fn advance_front(&self, first: &Node) {
        self.len.update(|len| len - 1);
        if let Some(next) = first.next.take() {
            next.previous.take();
            self.front.fill(Some(next));
            if self.len() == 1 {
                self.back.take();
            }
        }
    }

    /// Wakes the newest waiter. The list must not be empty.
    pub fn wake_back(&self) {
        self.set_holder(None);
        let node = self.back.take().unwrap_or_else(|| self.share_front());
        self.unlink(&node);
        wake(node, Woken::Last);
    }

    #[inline(always)]
    pub fn wake_all(&self) -> usize {
        // A foreign waker may join the queue again before this returns.
        self.round.update(|round| round.wrapping_add(1));
        let joined_before = |node: &Node| node.round.get() != self.round.get();
        let mut woken = 0;
        while self.wake_front_if(Woken::WithAll, joined_before) {
            woken += 1;
        }
        woken
    }

    /// Takes out a node that waits, and recycles it.
    #[cold]
    pub fn remove(&self, node: Rc<Node>) {
        self.unlink(&node);
        node.woken.set(Some(Woken::Alone));
        let _waker = node.foreign.take();
        nodes::recycle(node);
    }

    fn unlink(&self, node: &Node) {
        let Some(previous) = node.previous.take() else {
            self.front.take();
            self.advance_front(node);
            return self.set_holder(self.holder.get());
        };
        self.len.update(|len| len - 1);
        previous.next.take();
        if let Some(next) = node.next.take() {
            next.previous.take();
            next.previous.fill(Some(Rc::clone(&previous)));
            previous.next.fill(Some(next));
        } else {
            self.back.take();
            self.back.fill((self.len() > 1).then_some(previous));
        }
    }

    #[inline]
    pub fn set_holder(&self, holder: Option<Id>) {
        self.holder.set(holder);
        if self.len() != 0 {
            self.front.peek(|node| node.holder.set(holder));
        }
    }

    /// Lets go of the waiters whose tickets were not cancelled.
    #[cold]
    fn clear(&self) {
        while self.len() != 0 {
            let node = self.share_front();
            self.unlink(&node);
            node.woken.set(Some(Woken::Alone));
            node.foreign.take();
        }
    }
}

impl Drop for List {
    #[inline]
    fn drop(&mut self) {
        if self.len() != 0 {
            self.clear();
        }
    }
}

/// Wakes a node that has left its list.
#[inline(always)]
fn wake(node: Rc<Node>, how: Woken) {
    #[inline(never)]
    fn wake_foreign(node: Rc<Node>) {
        let waker = node.foreign.take();
        drop(node);
        waker::wake_foreign(waker.expect("it waits with a foreign waker"));
    }

    node.woken.set(Some(how));
    match node.task.get() {
        Key::NONE => wake_foreign(node),
        task => {
            drop(node);
            Wakeup::Task(task).wake();
        }
    }
}

/// Makes `waker` the one that a waiting node wakes.
#[cold]
pub(super) fn set_waker(node: &Node, waker: &Waker) {
    node.poller.set(current_poll::id());
    let kept = node.foreign.take();
    let is_kept = match &kept {
        Some(kept) => kept.will_wake(waker),
        None => Wakeup::Task(node.task.get()).will_wake(waker),
    };
    node.foreign.set(kept);
    if is_kept {
        return;
    }
    let (task, foreign) = match Wakeup::new(waker) {
        Wakeup::Task(task) => (task, None),
        Wakeup::Foreign(waker) => (Key::NONE, Some(waker)),
    };
    // Cloning the waker ran foreign code, which may have woken the old one.
    if node.woken.get().is_some() {
        return waker.wake_by_ref();
    }
    node.task.set(task);
    node.foreign.set(foreign);
}
