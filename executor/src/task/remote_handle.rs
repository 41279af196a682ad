//! A task's result, carried to another thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::{Context, Poll};
use std::{fmt, mem};

use super::{AbortHandle, JoinError};
use crate::backlog::{self, Witness};
use crate::join_error::{Origin, Payload};
#[cfg(feature = "blocking")]
use crate::key::Key;
use crate::mailbox::{self, Address, Job};
use crate::poison::IgnorePoison;
use crate::scheduler::wake::Wakeup;
use crate::scheduler::{OnPanic, context};

/// A future of the result of a task or a blocking job on another thread.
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
    /// Who hears of a panic that goes unread.
    executor: Address,
    on_panic: OnPanic,
    is_job: bool,
    /// [`backlog::dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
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
    origin: Origin,
    /// Known from when it is spawned until it has finished.
    work: Option<Work>,
}

#[derive(Clone)]
enum Work {
    Task(AbortHandle),
    #[cfg_attr(not(feature = "blocking"), expect(dead_code))]
    Blocking(Arc<dyn BlockingJob>),
}

/// A blocking job, as its handle and its executor see it.
pub(crate) trait BlockingJob: Send + Sync {
    /// Runs the job on this thread, unless it has started or been aborted.
    fn run(&self);
    fn abort(&self);
    /// The task that awaits its handle.
    #[cfg(feature = "blocking")]
    fn waiter(&self) -> Option<Key>;
}

impl<T> Shared<T> {
    /// Drops a result that nobody will read.
    fn drop_result(&self, result: Result<T, JoinError>) {
        match result {
            Ok(value) => catch_unwind(AssertUnwindSafe(|| drop(value)))
                .unwrap_or_else(|panic| self.report_panic(panic)),
            Err(error) => self.report_unobserved(error),
        }
    }

    fn report_panic(&self, panic: Payload) {
        let origin = self.lock().origin.clone();
        self.report_unobserved(JoinError::new(origin, Some(panic)));
    }

    /// Any thread may call this.
    fn report_unobserved(&self, error: JoinError) {
        let report =
            |error| -> Job { Box::new(|| context::expect("a job").report_unobserved(error)) };
        if error.must_be_read()
            && let Err(error) = self.executor.post(error, report)
        {
            // The executor may be closing on this very thread.
            match context::current().filter(|core| core.address == self.executor) {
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
        self.report_panic(panic);
    }
}

/// The task's end of a [`RemoteHandle`].
pub(crate) struct Promise<T>(Arc<Shared<T>>);

impl<T> Promise<T> {
    /// Says which task `abort` aborts.
    pub fn bind(&self, task: AbortHandle) {
        let mut state = self.0.lock();
        state.origin.id = task.id();
        if state.aborted {
            drop(state);
            task.abort();
        } else {
            state.work = Some(Work::Task(task));
        }
    }

    pub fn origin(&self) -> Origin {
        self.0.lock().origin.clone()
    }

    /// Hands the result over, or applies the executor's rule if the handle is gone.
    pub fn keep(&self, result: Result<T, JoinError>) {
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
        self.keep(Err(JoinError::new(self.origin(), panic)));
    }
}

#[cfg(feature = "blocking")]
impl<T> Promise<T> {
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
        origin: Origin,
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
                origin,
                work: None,
            }),
            finish: Condvar::new(),
            executor,
            on_panic,
            is_job,
            dispose: backlog::dispose,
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
                core.is_some_and(|core| core.address == self.shared.executor)
            });
        // Declared first, so that whichever waker is spare is dropped after the lock.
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
