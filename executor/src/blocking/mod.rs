//! Calls that block, run on other threads.

mod queue;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{io, thread};

use crate::base::{FailReason, IgnorePoison, JoinError, Key, Prune, Trim, Wait};
use crate::mailbox::{KeepAlive, KeepAliveCount, Origin};
use crate::scheduler::hooks::{EventSource, Hooks, NextEvent, OwnedHooks};
use crate::task::RemoteHandle;
use crate::task::remote_handle::{BlockingJob, Promise};

/// Runs a blocking function on another thread, so that this executor's tasks can go on.
///
/// Such a call is a *blocking job*. The threads are the `blocking` crate's pool, which has up to 500
/// unless the environment variable `BLOCKING_MAX_THREADS` says otherwise.
///
/// The handle is `Send`, and gets its result whatever the executor's thread is doing. A panic goes
/// to the handle, like a task's. If the handle is dropped, the job still runs: `run_all` and
/// [shutdown](crate::Builder::shutdown_timeout) wait for it. A virtual clock stands still meanwhile.
///
/// Aborting the handle drops a job that has not started. One that has started runs to its end, and
/// only its result is given up.
///
/// If the system refuses the pool its first thread, the job is dropped unrun, and the handle gives
/// an error that [`is_failed`](JoinError::is_failed). If it refuses a later one, jobs queue for the
/// threads that there are, and the pool never grows again.
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// fred_executor::run(async {
///     let size = fred_executor::spawn_blocking(|| std::fs::read("Cargo.toml").map(|bytes| bytes.len()));
///     assert!(size.await.unwrap().unwrap() > 0);
/// });
/// ```
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> RemoteHandle<T> {
    spawn_blocking_for("spawn_blocking", job)
}

/// As [`spawn_blocking`], for the public function `caller`.
#[track_caller]
pub(crate) fn spawn_blocking_for<T: Send + 'static>(
    caller: &'static str,
    work: impl FnOnce() -> T + Send + 'static,
) -> RemoteHandle<T> {
    let executor = OwnedHooks::current(caller);
    let hooks = executor.get();
    let jobs = hooks.source_or(|| Rc::new(Jobs::new(hooks)));
    let (promise, handle) = RemoteHandle::new(&jobs.origin);
    if let Err(error) = check_for_a_thread() {
        let error = FailReason::new(error.into()).into_error(promise.identity());
        promise.resolve(Err(error));
        return handle;
    }
    let holds = [
        hooks.hold_clock(),
        jobs.unfinished.borrow().acquire(hooks.address()),
    ];
    let job = Arc::new(Job {
        queued: Mutex::new(Some((work, holds))),
        unanswered: Mutex::new(Some(jobs.unanswered.acquire(hooks.address()))),
        promise,
    });
    job.promise.bind_job(job.clone());
    jobs.register(Arc::downgrade(&job) as _);
    queue::push(job);
    handle
}

struct Job<F, T> {
    /// The work, until a thread or an abort takes it. The virtual clock and shutdown wait for it.
    queued: Mutex<Option<(F, [KeepAlive; 2])>>,
    /// Held until the handle has been given a result, and its task has been woken.
    unanswered: Mutex<Option<KeepAlive>>,
    promise: Promise<T>,
}

impl<F, T: 'static> Job<F, T> {
    /// Gives the handle its result, unless it has one.
    fn answer(&self, result: Result<T, JoinError>) {
        let unanswered = self.unanswered.lock().ignore_poison().take();
        match unanswered {
            Some(_held) => self.promise.resolve(result),
            None => self.promise.drop_unread(result),
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send + 'static> BlockingJob for Job<F, T> {
    fn run(&self) {
        let queued = self.queued.lock().ignore_poison().take();
        if let Some((work, holds)) = queued {
            holds[0].executor().run_blocking_job(|| {
                let result = catch_unwind(AssertUnwindSafe(work));
                let failure = |panic| JoinError::new(self.promise.identity(), Some(panic));
                self.answer(result.map_err(failure));
            });
        }
    }

    fn abort(&self) {
        let (work, _holds) = self.queued.lock().ignore_poison().take().unzip();
        let panic = catch_unwind(AssertUnwindSafe(|| drop(work))).err();
        self.answer(Err(JoinError::new(self.promise.identity(), panic)));
    }

    fn waiter(&self) -> Option<Key> {
        self.promise.waiter()
    }
}

/// Finds out whether the pool can have a thread, before its first job. If the system refused it,
/// the pool would retry without end inside `unblock`. The pool never gives up its last thread.
fn check_for_a_thread() -> io::Result<()> {
    static HAS_PASSED: AtomicBool = AtomicBool::new(false);
    if !HAS_PASSED.load(Ordering::Relaxed) {
        let trial = thread::Builder::new().spawn(|| ()).map_err(|error| {
            let advice = "raise the process's limit of threads or of memory";
            io::Error::new(
                error.kind(),
                format!("the system refused a thread ({error}): {advice}"),
            )
        })?;
        _ = trial.join();
        HAS_PASSED.store(true, Ordering::Relaxed);
    }
    Ok(())
}

/// One executor's blocking jobs.
struct Jobs {
    origin: Arc<Origin>,
    /// Held by each job that shutdown has yet to wait for.
    unfinished: RefCell<KeepAliveCount>,
    /// Held by each job whose handle has no result yet.
    unanswered: KeepAliveCount,
    /// A dump finds the waiting tasks through these. Ended jobs are removed only now and then.
    all: RefCell<Vec<Weak<dyn BlockingJob>>>,
}

impl Jobs {
    fn new(executor: Hooks<'_>) -> Self {
        Self {
            origin: Arc::new(Origin {
                executor: executor.address(),
                on_panic: executor.on_panic(),
                has_jobs: true,
            }),
            unfinished: RefCell::default(),
            unanswered: KeepAliveCount::default(),
            all: RefCell::default(),
        }
    }

    fn register(&self, job: Weak<dyn BlockingJob>) {
        let mut all = self.all.borrow_mut();
        all.prune_if_full(|all| all.retain(|job| job.strong_count() != 0));
        all.push(job);
    }
}

impl EventSource for Jobs {
    fn next_event(&self, _: Hooks<'_>) -> NextEvent {
        if self.unanswered.is_held() {
            NextEvent::Unknown
        } else {
            NextEvent::Never
        }
    }

    fn has_unfinished_work(&self) -> bool {
        self.unanswered.is_held()
    }

    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        let jobs: Vec<_> = self.all.borrow().iter().filter_map(Weak::upgrade).collect();
        let waiters = jobs.iter().filter_map(|job| job.waiter());
        waiters.for_each(|waiter| add(waiter, Wait::BlockingJob));
    }

    fn trim(&self, _: usize) {
        let mut all = self.all.borrow_mut();
        if self.unanswered.count() < all.len().div_ceil(4) {
            all.retain(|job| job.strong_count() != 0);
            all.trim(0);
        }
    }

    fn tasks_dropped(&self, hooks: Hooks<'_>) {
        hooks.wait_for(&self.unfinished.take());
    }

    fn close(&self) {
        self.all.take();
    }
}
