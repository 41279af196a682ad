//! The state that the clones of a token share.
//!
//! One lock guards a whole tree, and a cancellation sets every flag before it releases that lock.
//! Each node's wakers have a lock of their own. No waker is cloned, woken or dropped under either.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::{iter, mem, thread};

use fred_executor::task::coop;

use super::tree::Tree;
use super::wakers::{Key, Wakers};

enum Kind {
    Root(Mutex<Tree>),
    Descendant { root: Arc<Node> },
}

pub(super) struct Node {
    kind: Kind,
    /// This flag changes only under the tree's lock.
    cancelled: AtomicBool,
    /// How many tokens there are. The `Arc` cannot tell, as the tree and descendants hold it too.
    tokens: AtomicUsize,
    /// The node's position in the tree, which is used only under the tree's lock.
    pub index: AtomicUsize,
    wakers: Mutex<Wakers>,
}

impl Node {
    /// Makes the node of a new token that has no parent.
    pub fn root() -> Arc<Self> {
        Self::new(Kind::Root(Mutex::default()))
    }

    /// Makes the node of a new token under this one.
    pub fn child(self: &Arc<Self>) -> Arc<Self> {
        let root = Arc::clone(match &self.kind {
            Kind::Root(_) => self,
            Kind::Descendant { root } => root,
        });
        let child = Self::new(Kind::Descendant { root });
        let mut tree = self.tree();
        if self.is_cancelled() {
            child.set_cancelled();
        } else {
            tree.insert(self, &child);
        }
        child
    }

    fn new(kind: Kind) -> Arc<Self> {
        Arc::new(Self {
            kind,
            cancelled: AtomicBool::new(false),
            tokens: AtomicUsize::new(1),
            index: AtomicUsize::new(0),
            wakers: Mutex::default(),
        })
    }

    pub fn add_token(&self) {
        self.tokens.fetch_add(1, Ordering::Relaxed);
    }

    /// Takes the node out of the tree with its last token, as nothing can observe it after that.
    pub fn remove_token(&self) {
        if self.tokens.fetch_sub(1, Ordering::AcqRel) == 1 && !self.is_cancelled() {
            let mut tree = self.tree();
            if !self.is_cancelled() {
                tree.remove(self);
            }
        }
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Acquire)
    }

    pub fn cancel(&self) {
        // The flag is read under the lock, which waits for a cancellation on another thread to
        // reach every descendant.
        let mut tree = self.tree();
        if self.is_cancelled() {
            return;
        }
        self.set_cancelled();
        let descendants: Vec<Arc<Self>> = iter::from_fn(|| tree.pop_child(self))
            .inspect(|node| node.set_cancelled())
            .collect();
        tree.remove(self);
        drop(tree);
        let others = descendants.into_iter().map(|node| node.take_wakers());
        wake_all(iter::once(self.take_wakers()).chain(others));
    }

    pub fn cancelled(&self) -> Cancelled<'_> {
        Cancelled {
            node: self,
            key: None,
        }
    }

    fn set_cancelled(&self) {
        self.cancelled.store(true, Ordering::Release);
    }

    fn take_wakers(&self) -> Wakers {
        mem::take(&mut *lock(&self.wakers))
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        match &self.kind {
            Kind::Root(tree) => lock(tree),
            Kind::Descendant { root } => root.tree(),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wakes every waker even if some panic, and then resumes the first panic.
fn wake_all(lists: impl Iterator<Item = Wakers>) {
    let mut first_panic = None;
    let mut wake = |waker: Waker| {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| waker.wake())) {
            first_panic.get_or_insert(payload);
        }
    };
    lists.for_each(|wakers| wakers.drain(&mut wake));
    // A drop guard may cancel during an unwind, where a second panic would abort the process. The
    // panic hook has reported the waker's panic either way.
    if let Some(payload) = first_panic.filter(|_| !thread::panicking()) {
        panic::resume_unwind(payload);
    }
}

/// Waits until a node is cancelled.
pub(super) struct Cancelled<'a> {
    node: &'a Node,
    key: Option<Key>,
}

impl Future for Cancelled<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let node = self.node;
        if node.is_cancelled() {
            return match self.key {
                Some(_) => Poll::Ready(()),
                None => coop::poll_consume(cx),
            };
        }
        if let Some(key) = self.key
            && let Some(stored) = lock(&node.wakers).get_mut(key)
            && stored.will_wake(cx.waker())
        {
            return Poll::Pending;
        }
        // `waker` is declared before the guard, so an unused or replaced waker is dropped after the
        // lock is released.
        let mut waker = cx.waker().clone();
        let mut wakers = lock(&node.wakers);
        // A cancellation sets the flag before it takes the wakers, so one side sees the other.
        if node.is_cancelled() {
            return Poll::Ready(());
        }
        match self.key.and_then(|key| wakers.get_mut(key)) {
            Some(stored) => mem::swap(stored, &mut waker),
            None => self.key = Some(wakers.insert(waker)),
        }
        Poll::Pending
    }
}

impl Drop for Cancelled<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.key.filter(|_| !self.node.is_cancelled()) {
            // The binding keeps the waker alive until the lock has been released.
            let _waker = lock(&self.node.wakers).remove(key);
        }
    }
}
