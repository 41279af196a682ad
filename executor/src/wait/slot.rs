//! The place of a waiter that never has company.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::task::Waker;

use super::current_poll;
use super::nodes::{self, Node, QueueId};
use super::waker::{self, Wakeup};
use crate::base::Key;

// These two name no executor, so they match no task. `EMPTY` is not zero, as the compiler builds a
// run of zeros on the stack and then copies it, which stalls store forwarding.
const EMPTY: Key = Key(1);
const FOREIGN: Key = Key(2);

/// A place for one waiter, such as the only receiver of a channel.
///
/// It costs much less than a [`WaitQueue`](crate::WaitQueue), as it keeps no order and needs no
/// ticket. As with a queue, the wait shows in a [dump](crate::dump()), does not keep a deadlock
/// from being reported, and allocates nothing in a steady state. It works under any executor.
///
/// A wake-up with nobody waiting is not remembered, so test your own condition first:
///
/// ```
/// use std::{cell::Cell, future::poll_fn, rc::Rc, task::Poll};
/// use fred_executor::{run, spawn, wait_queue::WaitSlot};
///
/// run(async {
///     let gate = Rc::new((Cell::new(false), WaitSlot::new()));
///     let opener = Rc::clone(&gate);
///     spawn(async move {
///         opener.0.set(true);
///         assert!(opener.1.wake());
///     });
///     poll_fn(|cx| {
///         if gate.0.get() {
///             return Poll::Ready(());
///         }
///         gate.1.register("gate", cx.waker());
///         Poll::Pending
///     })
///     .await;
/// });
/// ```
pub struct WaitSlot {
    /// The task to wake, `FOREIGN` or `EMPTY`. The node has a copy, which only dumps read.
    task: Cell<Key>,
    /// The first wait takes a node, through which dumps find the slot, and later waits keep it.
    /// `drop` empties this, so it needs no destructor of its own.
    node: ManuallyDrop<OnceCell<Rc<Node>>>,
}

impl WaitSlot {
    /// Makes an empty slot.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            task: Cell::new(EMPTY),
            node: ManuallyDrop::new(OnceCell::new()),
        }
    }

    /// Makes `waker` the one to wake, in place of any other.
    ///
    /// A dump calls the slot by the `label` of its first wait.
    ///
    /// A future that is dropped while it waits should call [`clear`](Self::clear).
    #[inline(always)]
    pub fn register(&self, label: &'static str, waker: &Waker) {
        if self.task.get() == FOREIGN || !waker::is_own(waker) {
            return self.replace(label, waker);
        }
        self.set_task(self.node(label), current_poll::key());
    }

    /// As `register`, where the old waker or the new one is foreign.
    #[cold]
    fn replace(&self, label: &'static str, waker: &Waker) {
        let node = self.node(label);
        let kept = node.foreign.take();
        let is_kept = kept.as_ref().is_some_and(|kept| kept.will_wake(waker));
        node.foreign.set(kept);
        if is_kept {
            return;
        }
        let (task, foreign) = match Wakeup::new(waker) {
            Wakeup::Task(task) => (task, None),
            Wakeup::Foreign(waker) => (FOREIGN, Some(waker)),
        };
        self.set_task(node, task);
        // This comes last, as the old waker's destructor may use the slot.
        node.foreign.set(foreign);
    }

    /// Wakes the waiter, which leaves the slot, and tells whether there was one.
    #[inline(always)]
    pub fn wake(&self) -> bool {
        #[cold]
        fn wake_foreign(slot: &WaitSlot) {
            if let Some(waker) = slot.take_foreign() {
                waker::wake_foreign(waker);
            }
        }

        match self.task.get() {
            EMPTY => return false,
            FOREIGN => wake_foreign(self),
            task => {
                self.forget_task();
                Wakeup::Task(task).wake();
            }
        }
        true
    }

    /// Empties the slot, and wakes nobody.
    #[inline(always)]
    pub fn clear(&self) {
        #[cold]
        fn clear_out_of_line(slot: &WaitSlot) {
            slot.take_foreign();
        }

        if !self.is_empty() {
            clear_out_of_line(self);
        }
    }

    /// Whether nobody waits to be woken.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.task.get() == EMPTY
    }

    #[inline(always)]
    fn node(&self, label: &'static str) -> &Node {
        #[inline]
        fn start<'a>(slot: &'a WaitSlot, label: &'static str) -> &'a Node {
            let node = nodes::obtain();
            node.task.set(EMPTY);
            node.woken.set(None);
            node.holder.set(None);
            node.queue.set(QueueId::next());
            node.label.set(label);
            slot.node.get_or_init(|| node)
        }

        match self.node.get() {
            Some(node) => node,
            None => start(self, label),
        }
    }

    #[inline(always)]
    fn set_task(&self, node: &Node, task: Key) {
        self.task.set(task);
        node.task.set(task);
    }

    #[inline(always)]
    fn forget_task(&self) {
        if let Some(node) = self.node.get() {
            self.set_task(node, EMPTY);
        }
    }

    /// Empties the slot, and returns its waker if that is foreign.
    fn take_foreign(&self) -> Option<Waker> {
        self.forget_task();
        self.node.get()?.foreign.take()
    }
}

impl Default for WaitSlot {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for WaitSlot {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn give_back(slot: &mut WaitSlot) {
            slot.clear();
            if let Some(node) = slot.node.take() {
                nodes::recycle(node);
            }
        }

        if self.node.get().is_some() {
            give_back(self);
        }
    }
}

impl fmt::Debug for WaitSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitSlot")
            .field("is_empty", &self.is_empty())
            .finish()
    }
}
