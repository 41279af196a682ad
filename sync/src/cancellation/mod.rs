//! A request to stop, which any thread can make.

mod node;
mod tree;
mod wakers;

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use self::node::Node;

/// A shared flag that tasks can wait for, used to ask them to stop.
///
/// It is `Send` and `Sync`, so another thread can cancel it.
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
pub struct CancellationToken(Arc<Node>);

impl CancellationToken {
    /// Makes a token that is not cancelled.
    pub fn new() -> Self {
        Self(Node::root())
    }

    /// Makes a token that is cancelled when this one is, and can also be cancelled alone.
    pub fn child_token(&self) -> Self {
        Self(self.0.child())
    }

    /// Cancels this token and all its descendants, and then wakes their waiters.
    ///
    /// When it returns, every descendant is cancelled, even if another thread is cancelling too.
    /// Cancelling a second time does nothing.
    ///
    /// # Panics
    /// If a waker panics, once all the other waiters have been woken.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether it has been cancelled.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits until it is cancelled.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// Waits until the token is cancelled, with a future that owns it, and so can be spawned.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub async fn cancelled_owned(self) {
        self.cancelled().await;
    }

    /// Runs `future` until it finishes or the token is cancelled.
    ///
    /// If the token is cancelled first, `future` is dropped without another poll, and the result is
    /// `None`.
    ///
    /// # Cancel safety
    /// It is as cancel safe as `future`.
    pub async fn run_until_cancelled<F: Future>(&self, future: F) -> Option<F::Output> {
        let (mut future, mut cancelled) = (pin!(future), pin!(self.0.cancelled()));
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

    /// Runs `future` until it finishes, or gives `None` once the token is cancelled.
    ///
    /// It is [`run_until_cancelled`](Self::run_until_cancelled) with a future that owns the token,
    /// and so can be spawned.
    ///
    /// # Cancel safety
    /// It is as cancel safe as `future`.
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

impl Default for CancellationToken {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for CancellationToken {
    fn clone(&self) -> Self {
        self.0.add_token();
        Self(Arc::clone(&self.0))
    }
}

impl Drop for CancellationToken {
    fn drop(&mut self) {
        self.0.remove_token();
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
