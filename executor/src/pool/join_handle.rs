//! A pool task's result.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crossbeam_utils::sync::{Parker, Unparker};

use super::abort::{self, AbortHandle};
use super::task::Metadata;
use super::worker;
use crate::base::{Id, JoinError};
use crate::raw::send_task::OutputHandle;

/// A handle to a pool task. Await it for the task's result.
///
/// It is `Send`, and any executor may await it.
///
/// Dropping it detaches the task. An unread panic follows the pool's
/// [`on_unobserved_panic`](super::Builder::on_unobserved_panic); once the pool is gone, the drop
/// prints it.
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
///
/// # Example
/// ```
/// let pool = fred_executor::pool::Pool::builder().build()?;
/// let stuck = pool.spawn(std::future::pending::<()>());
/// stuck.abort();
/// assert!(fred_executor::run(stuck).unwrap_err().is_cancelled());
/// # std::io::Result::Ok(())
/// ```
pub struct JoinHandle<T>(pub(super) OutputHandle<Result<T, JoinError>, Metadata>);

impl<T> JoinHandle<T> {
    /// Cancels the task, unless it has finished.
    ///
    /// A worker soon drops its future, however low its priority is, and never inside this call. A
    /// task that is being polled runs on until that poll returns.
    pub fn abort(&self) {
        abort::abort(self.0.task());
    }

    /// A handle that aborts the task from any thread, also after this one has been dropped.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(self.0.task().clone())
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.task().is_done()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.task().metadata().id
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block a worker of the task's own pool, which might be the only one left to run it.
    #[track_caller]
    pub fn join(mut self) -> Result<T, JoinError> {
        let is_on_worker = worker::is_in(&self.0.task().metadata().pool);
        assert!(
            !is_on_worker || self.is_finished(),
            "`join` would block a worker of the pool that has to run the task: `.await` the \
             handle instead"
        );
        let parker = Parker::new();
        let waker = Waker::from(Arc::new(Unpark(parker.unparker().clone())));
        loop {
            match Pin::new(&mut self).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending => parker.park(),
            }
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let again = "this `JoinHandle` has already given its result: await it only once";
        self.0.poll(cx).map(|result| result.expect(again))
    }
}

/// Wakes the thread in `join`, which leaves that thread's own `park` token alone.
struct Unpark(Unparker);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .field("finished", &self.is_finished())
            .finish()
    }
}
