//! The executor, as its owner sees it.

mod arrival;
mod builder;
mod enter;
mod features;
mod host;
mod local_spawner;
mod main_task;
mod run_until;
mod scope;
mod spawn_on;
mod spawner;
mod stats;

use std::fmt;
use std::pin::pin;
use std::rc::Rc;

use crate::base::{Failures, JoinError, LaneId, RunError, SpawnError};
use crate::policy::AnyPolicy;
use crate::scheduler::hooks::{Hooks, OwnedHooks};
use crate::scheduler::{Core, ExitValue, Goal, Run, context};
use crate::task::JoinHandle;
pub use builder::Builder;
pub use enter::EnterGuard;
pub use host::next_tick;
pub use local_spawner::LocalSpawner;
use main_task::{MainTask, root_identity};
pub use scope::scope;
pub use spawner::Spawner;
pub use stats::{Stats, stats};

/// Runs `future` on a new executor with the default settings, and returns its output.
///
/// The future is the *main task*. When it ends, the other tasks are dropped.
///
/// # Panics
/// If `future` panics, or if the run ends early for a reason that [`RunError`] lists, such as a
/// deadlock. [`Executor::try_run`] returns those reasons as errors.
///
/// # Example
/// ```
/// use fred_executor::{run, spawn};
///
/// let answer = run(async { spawn(async { 6 * 7 }).await.unwrap() });
/// assert_eq!(answer, 42);
/// ```
#[track_caller]
pub fn run<T: 'static>(future: impl Future<Output = T>) -> T {
    Executor::new().run(future)
}

/// Ends the current run with [`RunError::Stopped`] when the current poll returns.
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// use fred_executor::{Executor, RunError, stop};
///
/// let executor = Executor::new();
/// executor.spawn(std::future::pending::<()>());
/// executor.spawn(async { stop() });
/// assert!(matches!(executor.run_all(), Err(RunError::Stopped)));
/// ```
#[track_caller]
pub fn stop() {
    context::expect("stop").hooks().end_run(RunError::Stopped);
}

/// Changes the current executor's policy, from the next poll on.
///
/// No ready task is lost. [`Lane`](crate::Lane)s keep their own policies.
///
/// # Panics
/// Outside an executor.
#[track_caller]
pub fn set_policy(policy: impl Into<AnyPolicy>) {
    set_default_policy(&context::expect("set_policy"), policy.into());
}

fn set_default_policy(core: &Core, policy: AnyPolicy) {
    let lanes = core.lanes();
    lanes.set_policy(core, lanes.get(LaneId::DEFAULT), policy);
}

/// Owns a set of tasks, and polls them on the thread that made it.
///
/// Tasks make progress only during a *run*, which is a call of one of these:
///
/// | Method | Returns when |
/// |---|---|
/// | [`run`](Self::run) | its future has ended; the other tasks are then dropped |
/// | [`block_on`](Self::block_on) | its future has ended; the other tasks stay |
/// | [`run_until`](Self::run_until) | the same, but another runtime awaits it |
/// | [`scope`](Self::scope) | its body, and the tasks that borrow, have ended |
/// | [`run_all`](Self::run_all) | no task is left |
/// | [`run_until_stalled`](Self::run_until_stalled) | no task is ready |
/// | [`run_for`](Self::run_for) | no task is ready, or the time is up |
/// | [`tick`](Self::tick) | each ready task has been polled once |
///
/// Dropping it drops every task that is left; their handles then report them as cancelled. A failure
/// that no run has returned is printed to standard error. To get it as an error, call
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use fred_executor::{Executor, exit, policy, spawn};
///
/// async fn fib(n: u64) -> u64 {
///     if n < 2 {
///         exit(n).await;
///     }
///     let (a, b) = (spawn(fib(n - 1)), spawn(fib(n - 2)));
///     a.await.unwrap() + b.await.unwrap()
/// }
///
/// let executor = Executor::builder().policy(policy::Lifo).build();
/// assert_eq!(executor.block_on(executor.spawn(fib(20))).unwrap(), 6765);
/// assert!(executor.stats().peak_live <= 44);
/// ```
pub struct Executor {
    core: Rc<Core>,
}

impl Executor {
    /// An executor with the default settings.
    #[track_caller]
    pub fn new() -> Self {
        Self::builder().build()
    }

    #[inline]
    pub(crate) fn hooks(&self) -> Hooks<'_> {
        self.core.hooks()
    }

    pub(crate) fn owned_hooks(&self) -> OwnedHooks {
        OwnedHooks::new(Rc::clone(&self.core))
    }

    /// Drops every task, and returns the failures that no run has.
    pub(crate) fn clear(&self) -> impl Iterator<Item = RunError> {
        let mut failures = self.core.clear();
        std::iter::from_fn(move || failures.pop())
    }

    /// Returns a [`Builder`] with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs `future` as the main task, and returns its output. When it ends, the other tasks are
    /// dropped.
    ///
    /// Unlike the future of [`block_on`](Self::block_on), it may call [`exit`](crate::exit).
    ///
    /// # Panics
    /// If `future` panics; if the run ends early, as [`RunError`] lists; inside a task of this
    /// executor; and on the web, if it would have to sleep.
    #[track_caller]
    pub fn run<T: 'static>(&self, future: impl Future<Output = T>) -> T {
        match self.try_run(future) {
            Ok(output) => output,
            Err(error) => error.raise("Executor::try_run"),
        }
    }

    /// Runs `future` as the main task, and returns its output or the reason why the run ended
    /// early.
    ///
    /// It is [`run`](Self::run) with an error in place of that panic. The other tasks are dropped
    /// either way.
    #[track_caller]
    pub fn try_run<T: 'static>(&self, future: impl Future<Output = T>) -> Result<T, RunError> {
        struct ClearOnUnwind<'a>(&'a Rc<Core>);
        impl Drop for ClearOnUnwind<'_> {
            fn drop(&mut self) {
                // If the executor is running, the panic was about this nested call.
                if std::thread::panicking() && !self.0.has_run() {
                    drop(self.0.clear());
                }
            }
        }

        let _guard = ClearOnUnwind(&self.core);
        let output = self.run_root(&mut Run::begin(&self.core, "run"), future, |exit| {
            exit.into_result(root_identity)
        });
        conclude(output, self.core.clear())
    }

    /// Runs tasks until `future` has finished, and returns its output.
    ///
    /// The future may borrow, and the policy orders it like any task. The other tasks stay for the
    /// next run.
    ///
    /// # Panics
    /// If `future` panics; if the run ends early, as [`RunError`] lists; inside a task of this
    /// executor; and on the web, if it would have to sleep.
    ///
    /// # Example
    /// ```
    /// let executor = fred_executor::Executor::new();
    /// let mut log = Vec::new();
    /// executor.block_on(async { log.push("borrowed") });
    /// assert_eq!(log, ["borrowed"]);
    /// ```
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        match self.try_block_on(future) {
            Ok(output) => output,
            Err(error) => error.raise("Executor::try_block_on"),
        }
    }

    /// Runs tasks until `future` has finished, and returns its output or the reason why the run
    /// ended early.
    ///
    /// It is [`block_on`](Self::block_on) with an error in place of that panic.
    #[track_caller]
    pub fn try_block_on<F: Future>(&self, future: F) -> Result<F::Output, RunError> {
        self.run_root(&mut Run::begin(&self.core, "block_on"), future, |exit| {
            panic!(
                "`exit` at {} cannot end the future of `block_on`, whose result may borrow: \
                 use `run` instead, or `spawn` the future",
                exit.location()
            )
        })
    }

    #[track_caller]
    fn run_root<F: Future>(
        &self,
        run: &mut Run<'_>,
        future: F,
        on_exit: fn(ExitValue) -> Result<F::Output, JoinError>,
    ) -> Result<F::Output, RunError> {
        let mut main = MainTask::new(on_exit);
        {
            // It is dropped at the end of this block, while the executor is still current.
            let mut future = pin!(future);
            let outcome = run.block_on(&mut |cx| main.poll(self, future.as_mut(), cx));
            main.note_outcome(outcome);
        }
        main.conclude(run)
    }

    /// Drops the executor and its tasks, and returns any failure that no run has reported.
    ///
    /// A plain drop prints such failures to standard error instead.
    ///
    /// ```
    /// let executor = fred_executor::Executor::new();
    /// executor.spawn(async {
    ///     let _unread = fred_executor::spawn(async { panic!("out of cheese") });
    ///     std::future::pending::<()>().await
    /// });
    /// executor.run_until_stalled().unwrap();
    /// assert!(executor.shutdown().unwrap_err().to_string().contains("out of cheese"));
    /// ```
    pub fn shutdown(self) -> Result<(), RunError> {
        self.core.close().into_result()
    }

    /// Runs tasks until all have ended, and sleeps while none is ready.
    ///
    /// # Panics
    /// Inside a task of this executor.
    #[track_caller]
    pub fn run_all(&self) -> Result<(), RunError> {
        Run::begin(&self.core, "run_all").until(Goal::AllDone)
    }

    /// Starts a task on this executor, and returns the handle to its result.
    ///
    /// The task is first polled during a run. Inside a task, use [`spawn`](crate::spawn).
    ///
    /// # Panics
    /// If the executor is at its [`max_tasks`](Builder::max_tasks).
    #[inline]
    #[track_caller]
    pub fn spawn<F: Future<Output: 'static> + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        JoinHandle::new(self.core.spawn(future, self.core.admit_or_panic()))
    }

    /// Starts a task on this executor, or gives the future back if the executor is at its
    /// [`max_tasks`](Builder::max_tasks).
    #[track_caller]
    pub fn try_spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
    ) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
        crate::task::Builder::new().try_spawn_with(&self.core, future)
    }

    /// Changes the executor's policy, from the next poll on.
    ///
    /// No ready task is lost. [`Lane`](crate::Lane)s keep their own policies.
    pub fn set_policy(&self, policy: impl Into<AnyPolicy>) {
        set_default_policy(&self.core, policy.into());
    }

    /// Returns the executor's counts of tasks and polls.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.core)
    }
}

/// The outcome of a run, together with the failures that came to light after it.
fn conclude<T>(outcome: Result<T, RunError>, later: Failures) -> Result<T, RunError> {
    match outcome {
        Ok(output) if later.is_empty() => Ok(output),
        Ok(output) => Err(instead_of(output, later)),
        Err(error) => Err(instead_of((), later.preceded_by(Some(error)))),
    }
}

fn instead_of<T>(output: T, failures: Failures) -> RunError {
    // If this panics, unwinding prints the failures.
    drop(output);
    failures.into_result().expect_err("there is a failure")
}

impl Default for Executor {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        drop(self.core.close());
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}
