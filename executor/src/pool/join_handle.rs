//! A pool task's result.

use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};

use crossbeam_utils::sync::{Parker, Unparker};

use super::abort::{self, AbortHandle, SharedTask};
use super::outcome::RawHandle;
use super::worker;
use crate::base::{Id, IgnorePoison, JoinError};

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
pub struct JoinHandle<T> {
    id: Id,
    /// The lock lets `abort_handle` change the state. Awaiting and dropping do not take it.
    /// `release` drops the state, so a handle that has been awaited is dropped with one test.
    state: Mutex<ManuallyDrop<State<T>>>,
}

enum State<T> {
    Owned(RawHandle<T>, Waker),
    /// The task has abort handles; or else, if this is `None`, its result has been read.
    Shared(Option<Arc<dyn SharedTask<T>>>),
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(raw: RawHandle<T>, waker: Waker) -> Self {
        let id = raw.metadata().identity.id;
        let state = Mutex::new(ManuallyDrop::new(State::Owned(raw, waker)));
        Self { id, state }
    }

    /// Cancels the task, unless it has finished.
    ///
    /// A worker soon drops its future, however low its priority is, and never inside this call. A
    /// task that is being polled runs on until that poll returns.
    pub fn abort(&self) {
        match &**self.state.lock().ignore_poison() {
            State::Owned(raw, waker) => abort::abort(raw, waker),
            State::Shared(task) => task.iter().for_each(|task| task.abort()),
        }
    }

    /// A handle that aborts the task from any thread, also after this one has been dropped.
    pub fn abort_handle(&self) -> AbortHandle
    where
        T: Send + 'static,
    {
        let mut state = self.state.lock().ignore_poison();
        let task = match mem::replace(&mut **state, State::Shared(None)) {
            State::Owned(raw, waker) => Some(abort::share(raw, waker)),
            State::Shared(task) => task,
        };
        **state = State::Shared(task.clone());
        let task = task.map(|task| task as _);
        AbortHandle { id: self.id, task }
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        match &**self.state.lock().ignore_poison() {
            State::Owned(raw, _) => raw.is_finished(),
            State::Shared(task) => task.iter().all(|task| task.is_finished()),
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
        let is_on_worker = match self.state_mut() {
            State::Owned(raw, _) => worker::is_in(&raw.metadata().pool),
            State::Shared(task) => task.iter().any(|task| worker::is_in(task.pool())),
        };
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

    #[inline(always)]
    fn state_mut(&mut self) -> &mut State<T> {
        self.state.get_mut().ignore_poison()
    }

    /// Lets go of the task, which runs on.
    #[inline(always)]
    fn release(&mut self) {
        match mem::replace(self.state_mut(), State::Shared(None)) {
            State::Owned(raw, waker) => {
                drop(waker);
                raw.detach();
            }
            State::Shared(task) => task.into_iter().for_each(SharedTask::detach),
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let raw = match self.state_mut() {
            State::Owned(raw, _) => raw,
            State::Shared(task) => return poll_shared(task, cx),
        };
        let result = match Pin::new(raw).poll(cx) {
            Poll::Ready(ref mut outcome) => outcome.read(),
            Poll::Pending => return Poll::Pending,
        };
        self.release();
        Poll::Ready(result)
    }
}

#[cold]
fn poll_shared<T>(
    task: &mut Option<Arc<dyn SharedTask<T>>>,
    cx: &mut Context<'_>,
) -> Poll<Result<T, JoinError>> {
    let again = "this `JoinHandle` has already given its result: await it only once";
    let mut outcome = ready!(task.as_ref().expect(again).poll(cx));
    *task = None;
    Poll::Ready(outcome.read())
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.state_mut(), State::Shared(None)) {
            self.release();
        }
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
