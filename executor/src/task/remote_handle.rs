//! A task's result, carried to another thread.

use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::{fmt, mem};

use super::{AbortHandle, JoinError};
use crate::base::{
    Failures, Identity, IgnorePoison, Key, OnPanic, Payload, drop_in_order, failure_in,
};
use crate::mailbox::{self, Address};
use crate::scheduler::context;
use crate::scheduler::hooks;
use crate::wait::Wakeup;

/// A handle to a task or a blocking job on another thread. Await it for the result.
///
/// It is `Send`, and any executor may await it.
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
    /// This executor is told of a failure that goes unread.
    executor: Address,
    on_panic: OnPanic,
    is_job: bool,
    /// [`dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    dispose: fn(Result<T, JoinError>, Arc<Self>),
}

struct State<T> {
    result: Option<Result<T, JoinError>>,
    finished: bool,
    detached: bool,
    /// Whether a thread waits in `join`.
    joining: bool,
    waker: Option<Wakeup>,
    aborted: bool,
    identity: Identity,
    /// What `abort` acts on. It is set from the spawn until the work has finished.
    work: Option<Work>,
}

#[derive(Clone)]
enum Work {
    Task(AbortHandle),
    Blocking(Arc<dyn BlockingJob>),
}

/// A blocking job, as its handle and its executor see it.
pub(crate) trait BlockingJob: Send + Sync {
    /// Runs the job on this thread, unless it has started or been aborted.
    fn run(&self);
    fn abort(&self);
    /// The task that awaits its handle.
    fn waiter(&self) -> Option<Key>;
}

impl<T> Shared<T> {
    /// Drops a result that nobody will read, and reports its failure. Any thread may call this.
    fn drop_result(&self, result: Result<T, JoinError>) {
        let Some(error) = failure_in(result, || self.lock().identity.clone()) else {
            return;
        };
        if let Err(error) = hooks::post(self.executor, error, |hooks, error| {
            hooks.report_unread(error)
        }) {
            // The executor may be closing on this very thread.
            hooks::with_current(|hooks| {
                match hooks.filter(|hooks| hooks.address() == self.executor) {
                    Some(hooks) => hooks.report_unread(error),
                    None => drop(Failures::from_iter(self.on_panic.ends_run(error))),
                }
            });
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().ignore_poison()
    }
}

fn dispose<T: 'static>(result: Result<T, JoinError>, shared: Arc<Shared<T>>) {
    drop_in_order(move || shared.drop_result(result));
}

/// The task's end of a [`RemoteHandle`].
pub(crate) struct Promise<T>(Arc<Shared<T>>);

impl<T> Promise<T> {
    /// Says which task `abort` aborts.
    pub fn bind(&self, task: AbortHandle) {
        let mut state = self.0.lock();
        state.identity.id = task.id();
        if state.aborted {
            drop(state);
            task.abort();
        } else {
            state.work = Some(Work::Task(task));
        }
    }

    pub fn identity(&self) -> Identity {
        self.0.lock().identity.clone()
    }

    /// Hands the result over, or applies the executor's rule if the handle is gone.
    pub fn resolve(&self, result: Result<T, JoinError>) {
        let mut state = self.0.lock();
        state.finished = true;
        let _work = state.work.take();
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
    pub fn fail(self, panic: Option<Payload>) {
        self.resolve(Err(JoinError::new(self.identity(), panic)));
    }

    pub fn bind_job(&self, job: Arc<dyn BlockingJob>) {
        self.0.lock().work = Some(Work::Blocking(job));
    }

    /// Drops a result that has come after the handle was given another.
    pub fn drop_unread(&self, result: Result<T, JoinError>) {
        self.0.drop_result(result);
    }

    pub fn waiter(&self) -> Option<Key> {
        self.0.lock().waker.as_ref()?.key()
    }
}

impl<T> RemoteHandle<T> {
    pub(crate) fn new(
        executor: Address,
        on_panic: OnPanic,
        identity: Identity,
        is_job: bool,
    ) -> (Promise<T>, Self)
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
                identity,
                work: None,
            }),
            finish: Condvar::new(),
            executor,
            on_panic,
            is_job,
            dispose,
        });
        (Promise(Arc::clone(&shared)), Self { shared })
    }

    /// Cancels a task, as [`JoinHandle::abort`](super::JoinHandle::abort) does. A blocking job that
    /// has not started is dropped inside this call; one that has runs on, and its result is given up.
    pub fn abort(&self) {
        let mut state = self.shared.lock();
        state.aborted = true;
        let work = state.work.clone();
        drop(state);
        match work {
            Some(Work::Task(task)) => task.abort(),
            Some(Work::Blocking(job)) => job.abort(),
            None => {}
        }
    }

    /// Whether the result is ready. A task's future has been dropped by then.
    pub fn is_finished(&self) -> bool {
        self.shared.lock().finished
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block the thread of the task's own executor, which could then never run it.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let state = self.shared.lock();
        let (is_finished, work) = (state.finished, state.work.clone());
        drop(state);
        let is_task = !matches!(work, Some(Work::Blocking(_)));
        let _blocked = is_task.then(|| super::guest::block_on_task_of(self.shared.executor));
        match work {
            // The job may be queued for the very thread that is about to wait for it.
            Some(Work::Blocking(job)) if mailbox::is_in_blocking_job() => job.run(),
            Some(Work::Blocking(_)) => {}
            _ => assert!(
                is_finished || !self.shared.executor.is_on_this_thread(),
                "`join` would block the thread that has to run the task: `.await` the handle \
                 instead, or pass it to `Executor::block_on`"
            ),
        }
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
        // An executor reports no deadlock while one of its own jobs owes a result. So that job may
        // wake the task without a clone of its waker, which would rule out reports for good.
        let is_own_job = self.shared.is_job
            && context::with_running(|core| {
                core.is_some_and(|core| core.hooks().address() == self.shared.executor)
            });
        // This is declared before the guard, so that a spare waker is dropped after the unlock.
        let mut waker = Some(if is_own_job {
            Wakeup::new(cx.waker())
        } else {
            Wakeup::Foreign(cx.waker().clone())
        });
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
        let (result, _waker, _work) = (state.result.take(), state.waker.take(), state.work.take());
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
