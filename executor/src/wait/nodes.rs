//! The nodes of this thread's wait queues.
//!
//! They come from one pool, so that a new queue allocates nothing, and so that one scan shows what
//! every task waits for.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::mem;
use std::rc::{Rc, Weak};
use std::task::Waker;

use super::current_poll;
use super::queue::Woken;
use super::waker::WAKERS;
use crate::base::{Id, Key, Prune};

/// Tells one of a thread's queues from the others. Never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct QueueId(pub u64);

impl QueueId {
    /// The id of a queue that nobody has joined yet. It is the default.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn next() -> Self {
        thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
        let next = LAST.try_with(|last| {
            last.update(|last| last + 1);
            last.get()
        });
        Self(next.expect("it has no destructor"))
    }
}

/// A node's pointer to another.
#[derive(Default)]
pub(super) struct Link(Cell<Option<Rc<Node>>>);

impl Link {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline(always)]
    pub fn take(&self) -> Option<Rc<Node>> {
        self.0.take()
    }

    /// The link must be empty, which spares the code that would drop its node.
    #[inline(always)]
    pub fn fill(&self, node: Option<Rc<Node>>) {
        let replaced = self.0.replace(node);
        debug_assert!(replaced.is_none());
        mem::forget(replaced);
    }

    /// Looks at the node, if there is one. `look` must not use this link.
    #[inline(always)]
    pub fn peek<R>(&self, look: impl FnOnce(&Node) -> R) -> Option<R> {
        let node = self.take()?;
        let result = look(&node);
        self.fill(Some(node));
        Some(result)
    }
}

/// A waiter. Its ticket keeps it alive, and so does its queue until it is woken; or else its slot does.
#[derive(Default)]
pub(super) struct Node {
    /// The task to wake, or `Key::NONE` if the waker is foreign.
    pub task: Cell<Key>,
    pub foreign: Cell<Option<Waker>>,
    /// This is set when the node leaves its queue's list.
    pub woken: Cell<Option<Woken>>,
    pub queue: Cell<QueueId>,
    pub label: Cell<&'static str>,
    /// The task that polled it last, if its waker is foreign.
    pub poller: Cell<Option<Id>>,
    /// The queue's holder in the front node, and `None` in the others.
    pub holder: Cell<Option<Id>>,
    pub previous: Link,
    /// In the pool, the next spare node.
    pub next: Link,
    /// What the queue's `Store` gave for the waiter's data.
    pub data: Cell<usize>,
    /// How many times `wake_all` had been called when it joined.
    pub round: Cell<u32>,
}

/// What a dump learns of one node.
pub(crate) struct Waiter {
    /// The task that it wakes, if its waker is one of ours.
    pub key: Option<Key>,
    /// The task that polled it last, if its waker is foreign.
    pub poller: Option<Id>,
    pub queue: QueueId,
    pub label: &'static str,
    /// The queue's holder, if this was at the front while it had one.
    pub holder: Option<Id>,
    /// Whether it has been woken alone, and its future has yet to notice.
    pub is_granted: bool,
}

impl Node {
    fn describe(&self) -> Waiter {
        let foreign = self.foreign.take();
        let key = foreign.as_ref().and_then(|waker| WAKERS.key_of(waker));
        self.foreign.set(foreign);
        Waiter {
            key: key.or(Some(self.task.get()).filter(|&key| key != Key::NONE)),
            poller: self.poller.get(),
            queue: self.queue.get(),
            label: self.label.get(),
            holder: self.holder.get(),
            is_granted: self.woken.get().is_some(),
        }
    }
}

struct Pool {
    spare: Link,
    spares: Cell<usize>,
    /// Every node, in use or spare, and some that have been freed.
    all: RefCell<Vec<Weak<Node>>>,
}

// `try_with` is used throughout, as queues outlive the pool when their thread ends.
thread_local! {
    static POOL: Pool = const {
        Pool {
            spare: Link::new(),
            spares: Cell::new(0),
            all: RefCell::new(Vec::new()),
        }
    };
}

impl Pool {
    #[inline(always)]
    fn pop(&self) -> Option<Rc<Node>> {
        let node = self.spare.take()?;
        self.spare.fill(node.next.take());
        self.spares.update(|spares| spares - 1);
        Some(node)
    }
}

impl Drop for Pool {
    // The nodes are freed in a loop, as dropping their chain would recurse.
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

/// A node with no links and no foreign waker. Its other fields are stale.
#[inline(always)]
pub(super) fn obtain() -> Rc<Node> {
    match POOL.try_with(Pool::pop) {
        Ok(Some(node)) => node,
        _ => allocate(),
    }
}

#[cold]
fn allocate() -> Rc<Node> {
    let node = Rc::<Node>::default();
    _ = POOL.try_with(|pool| {
        let mut all = pool.all.borrow_mut();
        all.prune_if_full(forget_freed);
        all.push(Rc::downgrade(&node));
    });
    node
}

fn forget_freed(all: &mut Vec<Weak<Node>>) {
    all.retain(|node| node.strong_count() != 0);
    all.shrink_to(2 * all.len());
}

/// Takes back a node that has left its list, and has no foreign waker.
#[inline(always)]
pub(super) fn recycle(node: Rc<Node>) {
    _ = POOL.try_with(|pool| {
        node.next.fill(pool.spare.take());
        pool.spare.fill(Some(node));
        pool.spares.update(|spares| spares + 1);
        if pool.spares.get().is_multiple_of(4096) {
            trim_under_other_executors();
        }
    });
}

/// Trims unless one of our tasks is running: our executors trim when they are idle, but another
/// library's never will.
#[cold]
fn trim_under_other_executors() {
    if current_poll::key() == Key::NONE {
        trim(0);
    }
}

/// Frees the spare nodes beyond `keep`, once they far outnumber it and those in use.
pub(crate) fn trim(keep: usize) {
    _ = POOL.try_with(|pool| {
        let mut all = pool.all.borrow_mut();
        let in_use = all.len() - pool.spares.get();
        if pool.spares.get() / 2 > keep.max(in_use).max(1024) {
            while pool.spares.get() > keep {
                pool.pop();
            }
            forget_freed(&mut all);
        }
    });
}

/// Every waiter of this thread's queues that has not been woken, or has been granted something.
pub(crate) fn waiters() -> Vec<Waiter> {
    let scan = |pool: &Pool| {
        let share = |link: &Link| link.take().inspect(|node| link.fill(Some(Rc::clone(node))));
        let spares = std::iter::successors(share(&pool.spare), |node| share(&node.next));
        let spares: HashSet<*const Node> = spares.map(|node| Rc::as_ptr(&node)).collect();
        let all = pool.all.borrow();
        let in_use = all.iter().filter(|node| !spares.contains(&node.as_ptr()));
        let nodes = in_use.filter_map(Weak::upgrade);
        let nodes = nodes.filter(|node| node.woken.get() != Some(Woken::WithAll));
        nodes.map(|node| node.describe()).collect()
    };
    POOL.try_with(scan).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::WaitQueue;
    use super::*;

    #[test]
    fn a_trim_frees_the_nodes_of_a_burst() {
        let queue = WaitQueue::new();
        let enqueue = |_| queue.enqueue((), Waker::noop());
        let mut tickets: Vec<_> = (0..20_000).map(enqueue).collect();
        for ticket in &mut tickets[1..] {
            queue.cancel(ticket);
        }
        trim(100);
        assert_eq!(POOL.with(|pool| pool.all.borrow().len()), 101);
    }
}
