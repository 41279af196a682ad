//! A pool task's result.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::job::{Claim, Job};
use super::worker;
use crate::task::Id;
use crate::{Executor, JoinError};

/// A future of the result of a pool task. It is `Send`, and any executor may await it.
///
/// Dropping it detaches the task. An unread panic follows the pool's
/// [`on_unobserved_panic`](super::Builder::on_unobserved_panic); once the pool is gone, the drop
/// prints it.
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().build()?;
/// let stuck = pool.spawn(std::future::pending::<()>());
/// stuck.abort();
/// assert!(fred_executor::run(stuck).unwrap_err().is_cancelled());
/// # std::io::Result::Ok(())
/// ```
pub struct JoinHandle<T> {
    id: Id,
    state: State<T>,
}

enum State<T> {
    Started(Claim<T>, Waker),
    /// Its result has been read; or the pool had shut down, and this error has not.
    Gone(Option<JoinError>),
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(job: &Job, claim: Claim<T>) -> Self {
        Self {
            id: job.metadata().label.id,
            state: State::Started(claim, job.waker()),
        }
    }

    pub(super) fn refused(error: JoinError) -> Self {
        Self {
            id: error.id(),
            state: State::Gone(Some(error)),
        }
    }

    /// Cancels the task, unless it has finished.
    ///
    /// A worker drops its future in place of its next poll, at its priority, and never inside this
    /// call. A task that is being polled runs on until it next suspends.
    pub fn abort(&self) {
        if let State::Started(claim, waker) = &self.state
            && !claim.is_finished()
        {
            claim.metadata().abort();
            waker.wake_by_ref();
        }
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        match &self.state {
            State::Started(claim, _) => claim.is_finished(),
            State::Gone(_) => true,
        }
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block a worker of the task's own pool, which might be the only one left to run it.
    #[track_caller]
    pub fn join(mut self) -> Result<T, JoinError> {
        if let Poll::Ready(result) = self.try_read() {
            return result;
        }
        if let State::Started(claim, _) = &self.state {
            let pool = claim.metadata().home.pool();
            assert!(
                !worker::with(|worker| worker.is_some_and(|worker| worker.is_in(pool))),
                "`join` would block a worker of the pool that has to run the task: `.await` the \
                 handle instead"
            );
        }
        Executor::new().block_on(self)
    }

    fn try_read(&mut self) -> Poll<Result<T, JoinError>> {
        if !self.is_finished() {
            return Poll::Pending;
        }
        Pin::new(self).poll(&mut Context::from_waker(Waker::noop()))
    }

    /// Lets go of the task, which runs on, and returns the error of one that never started.
    #[inline(always)]
    fn release(&mut self) -> Option<JoinError> {
        match std::mem::replace(&mut self.state, State::Gone(None)) {
            State::Started(claim, waker) => {
                drop(waker);
                claim.detach();
                None
            }
            State::Gone(error) => error,
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let State::Started(claim, _) = &mut self.state else {
            let error = self.release();
            let again = "this `JoinHandle` has already given its result: await it only once";
            return Poll::Ready(Err(error.expect(again)));
        };
        let result = match Pin::new(claim).poll(cx) {
            Poll::Ready(ref mut outcome) => outcome.read(),
            Poll::Pending => return Poll::Pending,
        };
        self.release();
        Poll::Ready(result)
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.state, State::Gone(None)) {
            self.release();
        }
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
