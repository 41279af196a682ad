//! A task's result, carried to another thread.

use std::panic::Location;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};

use super::JoinError;
use crate::base::{
    Failures, Id, Identity, IgnorePoison, Key, Payload, TaskAddress, drop_in_order, failure_in,
};
use crate::mailbox::{self, Origin};
use crate::scheduler::{Core, context, hooks};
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
    /// This is `None` once the result has been read.
    shared: Option<Arc<Shared<T>>>,
}

/// Each of its cache lines goes to the other thread and back, so it is kept small.
struct Shared<T> {
    state: Mutex<State<T>>,
    origin: Arc<Origin>,
    location: &'static Location<'static>,
}

struct State<T> {
    id: Id,
    /// Whether `abort` was called before the task had reached its executor.
    missed_abort: bool,
    stage: Stage<T>,
}

enum Stage<T> {
    Unfinished(Work, Option<Wakeup>),
    /// The function is [`dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    Finished(Result<T, JoinError>, Dispose<T>),
    /// The handle has read the result, or has been dropped.
    Detached,
}

type Dispose<T> = fn(Result<T, JoinError>, Arc<Shared<T>>);

/// What `abort` acts on.
#[derive(Clone)]
enum Work {
    InTheMail,
    Task(Key),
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
        let Some(error) = failure_in(result, || self.identity()) else {
            return;
        };
        let (executor, on_panic) = (self.origin.executor, self.origin.on_panic);
        if let Err(error) = hooks::post(executor, error, |hooks, error| hooks.report_unread(error))
        {
            // The executor may be closing on this very thread.
            hooks::with_current(
                |hooks| match hooks.filter(|hooks| hooks.address() == executor) {
                    Some(hooks) => hooks.report_unread(error),
                    None => drop(Failures::from_iter(on_panic.ends_run(error))),
                },
            );
        }
    }

    fn identity(&self) -> Identity {
        Identity {
            id: self.lock().id,
            name: self.origin.has_jobs.then(|| "blocking job".into()),
            location: self.location,
        }
    }

    /// A waker as the handle keeps it.
    fn wakeup(&self, waker: &Waker) -> Wakeup {
        // An executor reports no deadlock while one of its own jobs owes a result. So that job may
        // wake the task without a clone of its waker, which would rule out reports for good.
        let is_own = |core: &Core| core.hooks().address() == self.origin.executor;
        if self.origin.has_jobs && context::with_running(|core| core.is_some_and(is_own)) {
            Wakeup::new(waker)
        } else {
            Wakeup::Foreign(waker.clone())
        }
    }

    /// Takes the result, or else keeps `wakeup`, if there is one, in place of any earlier one.
    fn take_result(&self, mut wakeup: Option<Wakeup>) -> Option<Result<T, JoinError>> {
        // The spare waker is dropped after the unlock, as it is an argument.
        let stage = &mut self.lock().stage;
        if let Stage::Unfinished(_, kept) = stage {
            if wakeup.is_some() {
                mem::swap(kept, &mut wakeup);
            }
            return None;
        }
        match mem::replace(stage, Stage::Detached) {
            Stage::Finished(result, _) => Some(result),
            _ => unreachable!("a handle that has detached is gone"),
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

impl<T: 'static> Promise<T> {
    /// Says which task `abort` aborts, and tells whether it has been called already.
    #[must_use]
    pub fn bind(&self, task: TaskAddress) -> bool {
        let mut state = self.0.lock();
        state.id = task.id;
        if let Stage::Unfinished(work, _) = &mut state.stage {
            *work = Work::Task(task.key);
        }
        state.missed_abort
    }

    pub fn location(&self) -> &'static Location<'static> {
        self.0.location
    }

    pub fn identity(&self) -> Identity {
        self.0.identity()
    }

    /// Once this is false, any abort that the handle posted before its drop is in the mailbox.
    pub fn has_handle(&self) -> bool {
        !matches!(self.0.lock().stage, Stage::Detached)
    }

    /// Hands the result over, or applies the executor's rule if the handle is gone.
    pub fn resolve(&self, result: Result<T, JoinError>) {
        let mut state = self.0.lock();
        if !matches!(state.stage, Stage::Unfinished(..)) {
            drop(state);
            return self.0.drop_result(result);
        }
        let before = mem::replace(&mut state.stage, Stage::Finished(result, dispose));
        drop(state);
        if let Stage::Unfinished(_, Some(wakeup)) = before {
            wakeup.wake();
        }
    }

    /// Ends a task that never started: with a panic, or without one as cancelled.
    pub fn fail(self, panic: Option<Payload>) {
        self.resolve(Err(JoinError::new(self.identity(), panic)));
    }

    pub fn bind_job(&self, job: Arc<dyn BlockingJob>) {
        self.0.lock().stage = Stage::Unfinished(Work::Blocking(job), None);
    }

    /// Drops a result that has come after the handle was given another.
    pub fn drop_unread(&self, result: Result<T, JoinError>) {
        self.0.drop_result(result);
    }

    pub fn waiter(&self) -> Option<Key> {
        match &self.0.lock().stage {
            Stage::Unfinished(_, wakeup) => wakeup.as_ref()?.key(),
            _ => None,
        }
    }
}

impl<T> RemoteHandle<T> {
    #[track_caller]
    pub(crate) fn new(origin: &Arc<Origin>) -> (Promise<T>, Self) {
        let shared = Arc::new(Shared {
            state: Mutex::new(State {
                id: Id::next(),
                missed_abort: false,
                stage: Stage::Unfinished(Work::InTheMail, None),
            }),
            origin: Arc::clone(origin),
            location: Location::caller(),
        });
        let promise = Promise(Arc::clone(&shared));
        let shared = Some(shared);
        (promise, Self { shared })
    }

    fn shared(&self) -> &Shared<T> {
        let again = "this `RemoteHandle` has already given its result: await it only once";
        self.shared.as_deref().expect(again)
    }

    /// Cancels a task, as [`JoinHandle::abort`](super::JoinHandle::abort) does. A blocking job that
    /// has not started is dropped inside this call; one that has runs on, and its result is given up.
    pub fn abort(&self) {
        let Some(shared) = &self.shared else { return };
        let mut state = shared.lock();
        let (id, Stage::Unfinished(work, _)) = (state.id, &state.stage) else {
            return;
        };
        match work.clone() {
            Work::InTheMail => state.missed_abort = true,
            Work::Task(key) => {
                drop(state);
                context::with_task(TaskAddress { key, id }, Core::abort);
            }
            Work::Blocking(job) => {
                drop(state);
                job.abort();
            }
        }
    }

    /// Whether the result is ready. A task's future has been dropped by then.
    pub fn is_finished(&self) -> bool {
        let is_ready = |shared: &Arc<Shared<T>>| matches!(shared.lock().stage, Stage::Finished(..));
        self.shared.as_ref().is_none_or(is_ready)
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block the thread of the task's own executor, which could then never run it.
    #[track_caller]
    pub fn join(self) -> Result<T, JoinError> {
        let shared = self.shared();
        let executor = shared.origin.executor;
        let work = match &shared.lock().stage {
            Stage::Unfinished(work, _) => Some(work.clone()),
            _ => None,
        };
        let _blocked = match work {
            None => None,
            Some(Work::Blocking(job)) => {
                // The job may be queued for the very thread that is about to wait for it.
                if mailbox::is_in_blocking_job() {
                    job.run();
                }
                None
            }
            Some(Work::InTheMail | Work::Task(_)) => {
                assert!(
                    !executor.is_on_this_thread(),
                    "`join` would block the thread that has to run the task: `.await` the handle \
                     instead, or pass it to `Executor::block_on`"
                );
                super::guest::block_on_task_of(executor)
            }
        };
        let latch = Arc::new(Latch::default());
        loop {
            match shared.take_result(Some(Wakeup::Foreign(Arc::clone(&latch).into()))) {
                Some(result) => return result,
                None => latch.0.wait(),
            };
        }
    }
}

/// Wakes the thread in `join`, which leaves that thread's own `park` token alone.
#[derive(Default)]
struct Latch(OnceLock<()>);

impl Wake for Latch {
    fn wake(self: Arc<Self>) {
        _ = self.0.set(());
    }
}

impl<T> Future for RemoteHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let shared = self.shared();
        // The first look spares a result that is ready the clone of a waker.
        let wait = || shared.take_result(Some(shared.wakeup(cx.waker())));
        let Some(result) = shared.take_result(None).or_else(wait) else {
            return Poll::Pending;
        };
        self.shared = None;
        Poll::Ready(result)
    }
}

impl<T> Drop for RemoteHandle<T> {
    fn drop(&mut self) {
        let Some(shared) = self.shared.take() else {
            return;
        };
        let stage = mem::replace(&mut shared.lock().stage, Stage::Detached);
        let executor = shared.origin.executor;
        match stage {
            Stage::Finished(result, dispose) if mem::needs_drop::<T>() || result.is_err() => {
                dispose(result, shared);
            }
            // Without this handle, a sleeping executor may be in a deadlock that it can now prove.
            Stage::Unfinished(Work::Task(_), _) if !executor.is_on_this_thread() => {
                executor.unpark();
            }
            _ => {}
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

#[cfg(all(test, target_pointer_width = "64"))]
static_assertions::const_assert!(size_of::<Shared<u64>>() <= 88);
