//! The nodes of this thread's wait queues.
//!
//! They come from one pool, so that a new queue allocates nothing, and so that one scan shows what
//! every task waits for.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::mem;
use std::rc::{Rc, Weak};
use std::task::Waker;

use super::wait_queue::Woken;
use super::wake::Wakeup;
use crate::key::{Id, Key};

/// Tells one of a thread's queues from the others. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QueueId(pub u64);

impl QueueId {
    /// That of a queue that nobody has joined yet.
    pub const NONE: Self = Self(0);

    #[inline]
    pub(super) fn next() -> Self {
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

/// A waiter. Its ticket keeps it alive, and so does its queue until it is woken.
pub(crate) struct Node {
    /// The task to wake, or `Key::NONE` if the waker is foreign.
    pub task: Cell<Key>,
    pub(super) foreign: Cell<Option<Waker>>,
    /// Set whenever the node is not in a queue's list.
    pub(super) woken: Cell<Option<Woken>>,
    pub queue: Cell<QueueId>,
    pub label: Cell<&'static str>,
    /// The task that polled it last, if its waker is foreign.
    pub poller: Cell<Option<Id>>,
    /// The queue's holder in the front node, and `None` in the others.
    pub holder: Cell<Option<Id>>,
    pub(super) previous: Link,
    /// In the pool, the next spare node.
    pub(super) next: Link,
    /// What the queue's `Store` gave for the waiter's data.
    pub(super) data: Cell<usize>,
    /// How many times `wake_all` had been called when it joined.
    pub(super) round: Cell<u32>,
}

impl Node {
    /// The task that it will wake, if its waker is one of ours.
    pub fn key(&self) -> Option<Key> {
        let Some(waker) = self.foreign.take() else {
            return Some(self.task.get());
        };
        let wakeup = Wakeup::Foreign(waker);
        let key = wakeup.key();
        if let Wakeup::Foreign(waker) = wakeup {
            self.foreign.set(Some(waker));
        }
        key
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
    // A loop, as dropping the chain would recurse.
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
    let node = Rc::new(Node {
        task: Cell::new(Key::NONE),
        foreign: Cell::new(None),
        woken: Cell::new(Some(Woken::Alone)),
        queue: Cell::new(QueueId::NONE),
        label: Cell::new(""),
        poller: Cell::new(None),
        holder: Cell::new(None),
        previous: Link::new(),
        next: Link::new(),
        data: Cell::new(0),
        round: Cell::new(0),
    });
    _ = POOL.try_with(|pool| {
        let mut all = pool.all.borrow_mut();
        if all.len() == all.capacity() {
            forget_freed(&mut all);
        }
        all.push(Rc::downgrade(&node));
    });
    node
}

/// Leaves as much room as there are nodes, so that the next call is a long way off.
fn forget_freed(all: &mut Vec<Weak<Node>>) {
    all.retain(|node| node.strong_count() != 0);
    all.shrink_to(2 * all.len());
    all.reserve_exact(all.len());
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

/// One of our executors knows better when to trim. No other will ever ask.
#[cold]
fn trim_under_other_executors() {
    if super::context::current().is_none() {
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

/// Every node on this thread that waits and has not been woken.
pub(crate) fn waiting() -> Vec<Rc<Node>> {
    let scan = |pool: &Pool| {
        let all = pool.all.borrow();
        let nodes = all.iter().filter_map(Weak::upgrade);
        nodes.filter(|node| node.woken.get().is_none()).collect()
    };
    POOL.try_with(scan).unwrap_or_default()
}

/// Every node on this thread that has been woken alone, and whose future has yet to notice.
pub(crate) fn granted() -> Vec<Rc<Node>> {
    let scan = |pool: &Pool| {
        let share = |link: &Link| link.take().inspect(|node| link.fill(Some(Rc::clone(node))));
        let spares = std::iter::successors(share(&pool.spare), |node| share(&node.next));
        let spares: HashSet<*const Node> = spares.map(|node| Rc::as_ptr(&node)).collect();
        let all = pool.all.borrow();
        let nodes = all.iter().filter_map(Weak::upgrade);
        nodes
            .filter(|node| matches!(node.woken.get(), Some(Woken::Alone | Woken::Last)))
            .filter(|node| !spares.contains(&Rc::as_ptr(node)))
            .collect()
    };
    POOL.try_with(scan).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::task::Context;

    use super::*;
    use crate::scheduler::turn;
    use crate::{Executor, WaitQueue};

    #[test]
    fn a_scan_shows_the_task_the_label_and_the_holder_of_each_waiter() {
        let scan = || -> Vec<_> {
            let show = |node: &Rc<Node>| (node.task.get(), node.label.get(), node.holder.get());
            waiting().iter().map(show).collect()
        };
        Executor::new().block_on(std::future::poll_fn(|cx: &mut Context<'_>| {
            let (queue, me) = (WaitQueue::labelled("lock"), turn::key());
            queue.set_holder();
            let [mut first, _second, _third] = [(); 3].map(|()| queue.enqueue((), cx.waker()));
            let (front, other) = ((me, "lock", turn::id()), (me, "lock", None));
            assert_eq!(scan(), [front, other, other]);
            queue.cancel(&mut first);
            assert_eq!(scan(), [front, other]);
            queue.wake_one();
            assert_eq!(scan(), [other]);
            drop(queue);
            assert_eq!(scan(), []);
            std::task::Poll::Ready(())
        }));
    }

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
