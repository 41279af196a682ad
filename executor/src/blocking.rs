//! Calls that block, run on other threads.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, thread};

use crate::builder::Builder;
use crate::error::Refusal;
use crate::flags::Flags;
use crate::join_error::{Doom, JoinError, Origin};
use crate::raw::Standing;
use crate::scheduler::sources::{Kind, Outlook, Source};
use crate::scheduler::{Core, Tethers, context};
use crate::task::{JoinHandle, RemoteHandle};

impl Builder {
    /// How long the end of `run`, or the executor's drop, waits for [blocking jobs](spawn_blocking).
    /// Those that take longer run on unwatched. By default it waits for as long as they take.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }
}

/// Runs `job` on a thread of the `blocking` crate's pool, which has up to 500 unless the
/// environment variable `BLOCKING_MAX_THREADS` says otherwise.
///
/// The job cannot be cancelled. Dropping or aborting the handle only gives up its result, and
/// shutdown [waits for it](Builder::shutdown_timeout). Its panic goes to the handle, like a task's.
/// A virtual clock stands still while it runs.
///
/// If the system refuses the pool its first thread, the job is dropped unrun, and the handle gives
/// an error that [`is_failed`](JoinError::is_failed). If it refuses a later one, jobs queue for the
/// threads that there are, and the pool never grows again.
///
/// # Panics
/// As [`spawn`](crate::spawn) does: a task stands in for the job, and counts as one.
///
/// ```
/// fred_executor::run(async {
///     let size = fred_executor::spawn_blocking(|| std::fs::read("Cargo.toml").map(|bytes| bytes.len()));
///     assert!(size.await.unwrap().unwrap() > 0);
/// });
/// ```
#[track_caller]
pub fn spawn_blocking<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    match try_spawn_blocking("spawn_blocking", job) {
        Ok(handle) => handle,
        Err(refusal) => refusal.raise(),
    }
}

/// As [`spawn_blocking`], for the public function `caller`, but fails at `max_tasks`.
#[track_caller]
pub(crate) fn try_spawn_blocking<T: Send + 'static>(
    caller: &'static str,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Refusal> {
    let core = context::expect(caller);
    let mut birth = core.admit()?;
    // In a lane with `max_in_flight`, the stand-in could be held back behind its own joiner.
    birth.standing = Standing {
        priority: birth.standing.priority,
        ..Standing::default()
    };
    birth.flags |= Flags::BLOCKING;

    let (promise, result) = RemoteHandle::new(core.address, core.settings.on_panic);
    let handle = JoinHandle::new(core.spawn(
        async move { result.await.unwrap_or_else(|error| error.raise()) },
        birth,
    ));
    let jobs = core.source_or(Kind::Blocking, Rc::<Jobs>::default);
    static NAME: LazyLock<Arc<str>> = LazyLock::new(|| "blocking job".into());
    core.set_name(handle.task_ref(), Arc::clone(&NAME));
    if let Err(error) = check_for_a_thread() {
        core.doom(handle.task_ref().clone(), Doom::new(error.into()));
        return Ok(handle);
    }

    let origin: Origin = core.origin(handle.task_ref());
    let tethers = (
        core.outside_work.tie(core.address),
        jobs.0.borrow().tie(core.address),
    );
    let address = core.address;
    let work = move || {
        let _tethers = tethers;
        address.run_blocking_job(|| {
            let result = catch_unwind(AssertUnwindSafe(job));
            promise.keep(result.map_err(|panic| JoinError::new(origin, Some(panic))));
        });
    };
    ::blocking::unblock(work).detach();
    Ok(handle)
}

/// Finds out whether the pool can have a thread, before its first job. Refused that thread, the pool
/// would ask again and again inside `unblock`. Once it has one, it keeps it.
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

/// Held by each job that shutdown has yet to wait for.
#[derive(Default)]
struct Jobs(RefCell<Tethers>);

impl Source for Jobs {
    fn outlook(&self, _: &Core) -> Outlook {
        // A job holds `outside_work`, which says all that there is to say.
        Outlook::Nothing
    }

    fn tasks_dropped(&self, core: &Core) {
        core.outwait(&self.0.take(), core.settings.shutdown_timeout);
    }
}
