//! A request to stop, which any thread can make.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Poll;

use event_listener::{Event, listener};
use fred_executor::task::coop;
use slab::Slab;

#[derive(Default)]
struct Node {
    cancelled: AtomicBool,
    event: Event,
    children: Mutex<Slab<Weak<Node>>>,
    /// With this node's key among its children. It is kept alive, to pass on a cancellation from
    /// further up.
    parent: Option<(Arc<Node>, usize)>,
}

impl Node {
    fn children(&self) -> MutexGuard<'_, Slab<Weak<Node>>> {
        self.children.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Node {
    // A loop, so that a long chain does not overflow the stack.
    fn drop(&mut self) {
        let mut link = self.parent.take();
        while let Some((parent, key)) = link {
            parent.children().remove(key);
            link = Arc::into_inner(parent).and_then(|mut parent| parent.parent.take());
        }
    }
}

/// Tells tasks to stop. It is `Send` and `Sync`, so another thread can cancel.
///
/// Clones share one state. Dropping a token cancels nothing. As any thread might cancel, a task
/// that waits for a token is never reported as deadlocked.
///
/// ```
/// let server = fred_sync::CancellationToken::new();
/// let request = server.child_token();
/// let operator = std::thread::spawn(move || server.cancel());
/// let outcome = fred_executor::run(request.run_until_cancelled_owned(std::future::pending::<()>()));
/// assert_eq!(outcome, None);
/// # operator.join().unwrap();
/// ```
#[derive(Clone, Default)]
pub struct CancellationToken(Arc<Node>);

impl CancellationToken {
    /// Makes a token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a token that is cancelled when this one is, and can also be cancelled alone.
    pub fn child_token(&self) -> Self {
        let mut children = self.0.children();
        Self(Arc::new_cyclic(|child| Node {
            cancelled: AtomicBool::new(self.is_cancelled()),
            event: Event::new(),
            children: Mutex::default(),
            parent: Some((Arc::clone(&self.0), children.insert(child.clone()))),
        }))
    }

    /// Cancels this token and all its descendants, and then wakes their waiters.
    pub fn cancel(&self) {
        let mut nodes = vec![Arc::clone(&self.0)];
        let mut visited = 0;
        while let Some(node) = nodes.get(visited).cloned() {
            // Before the lock, so that a new child either is listed or sees the flag.
            node.cancelled.store(true, Ordering::SeqCst);
            let children = node.children();
            nodes.extend(children.iter().filter_map(|(_, child)| child.upgrade()));
            visited += 1;
        }
        for node in nodes {
            node.event.notify(usize::MAX);
        }
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::SeqCst)
    }

    /// Waits until it is cancelled.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub async fn cancelled(&self) {
        if self.is_cancelled() {
            return coop::consume_budget().await;
        }
        listener!(self.0.event => cancellation);
        if !self.is_cancelled() {
            cancellation.await;
        }
    }

    /// As [`cancelled`](Self::cancelled), for a future that owns the token.
    ///
    /// # Cancel safety
    /// As for `cancelled`.
    pub async fn cancelled_owned(self) {
        self.cancelled().await;
    }

    /// Runs `future` until it ends, or drops it and returns `None` once the token is cancelled.
    /// It is not polled after that.
    ///
    /// # Cancel safety
    /// That of `future`.
    pub async fn run_until_cancelled<F: Future>(&self, future: F) -> Option<F::Output> {
        let (mut future, mut cancelled) = (pin!(future), pin!(self.cancelled()));
        poll_fn(|cx| {
            if !self.is_cancelled()
                && let Poll::Ready(output) = future.as_mut().poll(cx)
            {
                return Poll::Ready(Some(output));
            }
            cancelled.as_mut().poll(cx).map(|()| None)
        })
        .await
    }

    /// As [`run_until_cancelled`](Self::run_until_cancelled), for a future that owns the token.
    ///
    /// # Cancel safety
    /// That of `future`.
    pub async fn run_until_cancelled_owned<F: Future>(self, future: F) -> Option<F::Output> {
        self.run_until_cancelled(future).await
    }

    /// Makes a guard that cancels the token when it is dropped.
    pub fn drop_guard(self) -> DropGuard {
        DropGuard {
            token: self,
            armed: true,
        }
    }
}

impl fmt::Debug for CancellationToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancellationToken")
            .field("is_cancelled", &self.is_cancelled())
            .finish()
    }
}

/// Cancels a [`CancellationToken`] when it is dropped.
#[derive(Debug)]
#[must_use = "the token is cancelled when this is dropped"]
pub struct DropGuard {
    token: CancellationToken,
    armed: bool,
}

impl DropGuard {
    /// Returns the token without cancelling it.
    pub fn disarm(mut self) -> CancellationToken {
        self.armed = false;
        self.token.clone()
    }
}

impl Drop for DropGuard {
    fn drop(&mut self) {
        if self.armed {
            self.token.cancel();
        }
    }
}
