//! A task's result, carried to another thread.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use super::{AbortHandle, JoinError};
use crate::backlog::{self, Witness};
use crate::join_error::{Origin, Payload};
use crate::mailbox::{Address, Job};
use crate::poison::IgnorePoison;
use crate::scheduler::{OnPanic, context};

/// A future of the result of a task on another thread. It is `Send`, and any executor may await it.
///
/// Dropping it detaches the task. An unread panic follows the same rule as with a
/// [`JoinHandle`](super::JoinHandle).
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
pub struct RemoteHandle<T> {
    shared: Arc<Shared<T>>,
}

struct Shared<T> {
    state: Mutex<State<T>>,
    finish: Condvar,
    /// Who hears of a panic that goes unread.
    executor: Address,
    on_panic: OnPanic,
    /// [`backlog::dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    dispose: fn(Result<T, JoinError>, Arc<Self>),
}

struct State<T> {
    result: Option<Result<T, JoinError>>,
    finished: bool,
    detached: bool,
    /// Whether a thread waits in `join`.
    joining: bool,
    waker: Option<Waker>,
    aborted: bool,
    /// Known once the task has been spawned.
    task: Option<AbortHandle>,
}

impl<T> Shared<T> {
    /// Drops a result that nobody will read.
    fn drop_result(&self, result: Result<T, JoinError>) {
        result.map_or_else(|error| self.report_unobserved(error), drop);
    }

    /// Any thread may call this.
    fn report_unobserved(&self, error: JoinError) {
        let report =
            |error| -> Job { Box::new(|| context::expect("a job").report_unobserved(error)) };
        if error.must_be_read()
            && let Err(error) = self.executor.post(error, report)
        {
            // The executor may be closing on this very thread.
            match context::current().filter(|core| core.address.id == self.executor.id) {
                Some(core) => core.report_unobserved(error),
                None => self.on_panic.after_shutdown(error),
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().ignore_poison()
    }
}

impl<T: 'static> Witness<Result<T, JoinError>> for Arc<Shared<T>> {
    fn drop_unread(&self, result: Result<T, JoinError>) {
        self.drop_result(result);
    }

    fn chain_panicked(&self, panic: Payload) {
        resume_unwind(panic);
    }
}

/// The task's end of a [`RemoteHandle`].
pub(crate) struct Promise<T>(Arc<Shared<T>>);

impl<T> Promise<T> {
    /// Says which task `abort` aborts.
    pub fn bind(&self, task: AbortHandle) {
        let mut state = self.0.lock();
        if state.aborted {
            drop(state);
            task.abort();
        } else {
            state.task = Some(task);
        }
    }

    /// Hands the result over, or applies the executor's rule if the handle is gone.
    pub fn keep(self, result: Result<T, JoinError>) {
        let mut state = self.0.lock();
        state.finished = true;
        if state.detached {
            drop(state);
            return self.0.drop_result(result);
        }
        state.result = Some(result);
        let (waker, joining) = (state.waker.take(), state.joining);
        drop(state);
        if joining {
            self.0.finish.notify_one();
        }
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Ends a task that never started: with a panic, or without one as cancelled.
    pub fn fail(self, origin: Origin, panic: Option<Payload>) {
        self.keep(Err(JoinError::new(origin, panic)));
    }
}

impl<T> RemoteHandle<T> {
    pub(crate) fn new(executor: Address, on_panic: OnPanic) -> (Promise<T>, Self)
    where
        T: 'static,
    {
        let shared = Arc::new(Shared {
            state: Mutex::new(State {
                result: None,
                finished: false,
                detached: false,
                joining: false,
                waker: None,
                aborted: false,
                task: None,
            }),
            finish: Condvar::new(),
            executor,
            on_panic,
            dispose: backlog::dispose,
        });
        (Promise(Arc::clone(&shared)), Self { shared })
    }

    /// As [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        let mut state = self.shared.lock();
        state.aborted = true;
        let task = state.task.take();
        drop(state);
        if let Some(task) = task {
            task.abort();
        }
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.shared.lock().finished
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block the thread of the task's own executor, which could then never run it.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let is_inside = self.shared.executor.is_on_this_thread();
        assert!(
            !is_inside || self.is_finished(),
            "`join` would block the thread that has to run the task: `.await` the handle instead, \
             or pass it to `Executor::block_on`"
        );
        let mut state = self.shared.lock();
        state.joining = true;
        let state = self
            .shared
            .finish
            .wait_while(state, |state| !state.finished);
        state.ignore_poison().take_result()
    }
}

impl<T> State<T> {
    fn take_result(&mut self) -> Result<T, JoinError> {
        self.result
            .take()
            .expect("this `RemoteHandle` has already given its result: await it only once")
    }
}

impl<T> Future for RemoteHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // Declared first, so that whichever waker is spare is dropped after the lock.
        let mut waker = Some(cx.waker().clone());
        let mut state = self.shared.lock();
        if state.finished {
            return Poll::Ready(state.take_result());
        }
        mem::swap(&mut state.waker, &mut waker);
        Poll::Pending
    }
}

impl<T> Drop for RemoteHandle<T> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.detached = true;
        let (result, _waker, _task) = (state.result.take(), state.waker.take(), state.task.take());
        drop(state);
        if let Some(result) = result.filter(|result| mem::needs_drop::<T>() || result.is_err()) {
            (self.shared.dispose)(result, Arc::clone(&self.shared));
        }
    }
}

impl<T> fmt::Debug for RemoteHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteHandle")
            .field("finished", &self.is_finished())
            .finish()
    }
}
