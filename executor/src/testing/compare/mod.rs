//! One workload, many policies.

mod limits;
mod table;
mod waits;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use crate::base::platform::Instant;
use crate::base::{RunError, discard, panic_text};
use crate::executor::Executor;
use crate::policy::{Adaptive, AnyPolicy, DepthFirst, Fifo, Lifo, Priority, Random, Ranked};
use crate::task::Scope;
use crate::time::Clock;
use limits::{LimitCheck, Limits};
pub use table::{Comparison, Outcome, Row, Waits};
use waits::WaitMeter;

/// Runs the future that `workload` makes under each built-in policy, and says what each cost.
///
/// Each policy gets two runs on new executors: one that is timed, and one in which waits are measured. A
/// policy under which the workload explodes, starves or fails gets a row that says so. [`Comparer`] has
/// the settings. Time it in a release build.
///
/// A run ends with that future, so it should await the tasks that are to count. It should also make its own
/// [`Lane`](crate::Lane)s, as a lane belongs to one executor.
///
/// ```
/// use fred_executor::{spawn, testing};
///
/// async fn leaves(depth: u32) -> u32 {
///     if depth == 0 {
///         return 1;
///     }
///     let (a, b) = (spawn(leaves(depth - 1)), spawn(leaves(depth - 1)));
///     a.await.unwrap() + b.await.unwrap()
/// }
///
/// let comparison = testing::compare_policies(|| leaves(10));
/// println!("{comparison}");
/// assert!(comparison.row("Lifo").unwrap().peak_live < comparison.row("Fifo").unwrap().peak_live);
/// ```
#[track_caller]
pub fn compare_policies<F: Future>(workload: impl FnMut() -> F) -> Comparison {
    Comparer::new().run(workload)
}

/// Runs a workload whose tasks may borrow under each built-in policy, and says what each cost.
///
/// It is [`compare_policies`] with a [`Scope`] for each run.
///
/// ```
/// let words = ["borrowed", "data"];
/// let comparison = fred_executor::testing::compare_policies_scoped(async |scope| {
///     for word in &words {
///         scope.spawn(async move { word.len() });
///     }
/// });
/// assert!(comparison.rows().iter().all(|row| row.spawned == 2));
/// ```
#[track_caller]
pub fn compare_policies_scoped<'env, T>(
    workload: impl for<'scope> AsyncFnMut(&'scope Scope<'scope, 'env>) -> T,
) -> Comparison {
    Comparer::new().run_scoped(workload)
}

type NamedPolicy = (String, Box<dyn Fn() -> AnyPolicy>);

/// Compares policies on a workload, as [`compare_policies`] does, with settings that you choose.
///
/// ```
/// use fred_executor::policy::{Fifo, Lifo};
/// use fred_executor::testing::{Comparer, Outcome};
///
/// async fn endless() {
///     drop([(); 2].map(|()| fred_executor::spawn(Box::pin(endless()))));
///     std::future::pending().await
/// }
///
/// let comparer = Comparer::without_policies().policy("Fifo", || Fifo).max_tasks(10_000);
/// let comparison = comparer.policy("eager Lifo", || Lifo.skip_first_yield()).run(endless);
/// assert_eq!(comparison.rows()[0].outcome, Outcome::TooManyTasks);
/// ```
#[must_use = "call `run` to compare"]
pub struct Comparer {
    policies: Vec<NamedPolicy>,
    clock: Clock,
    limits: Limits,
}

impl Default for Comparer {
    fn default() -> Self {
        Self::without_policies()
            .policy("Fifo", || Fifo)
            .policy("Lifo", || Lifo)
            .policy("DepthFirst", || DepthFirst)
            .policy("Adaptive", || Adaptive)
            .policy("Ranked", || Ranked)
            .policy("Priority", || Priority)
            .policy("Random", || Random::new(0))
    }
}

impl Comparer {
    /// The default settings, with every built-in policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// The default settings, with no policy until [`policy`](Self::policy) adds one.
    pub fn without_policies() -> Self {
        Self {
            policies: Vec::new(),
            clock: Clock::Real,
            limits: Limits {
                max_tasks: 2_000_000,
                max_time: Duration::from_secs(10),
            },
        }
    }

    /// Adds a policy to compare, in a row called `name`. `make` is called for each of its runs.
    pub fn policy<P: Into<AnyPolicy>>(
        mut self,
        name: impl Into<String>,
        make: impl Fn() -> P + 'static,
    ) -> Self {
        self.policies
            .push((name.into(), Box::new(move || make().into())));
        self
    }

    /// Sets the executors' clock. The default is the real one. Times in the table are always real.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Stops a run soon after more than this many tasks are alive. The default is 2,000,000.
    pub fn max_tasks(mut self, tasks: usize) -> Self {
        self.limits.max_tasks = tasks;
        self
    }

    /// Stops a run soon after this much real time. The default is 10 seconds.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.limits.max_time = time;
        self
    }

    /// Runs `workload` under each chosen policy, and says what each cost. See [`compare_policies`].
    pub fn run<F: Future>(&self, mut workload: impl FnMut() -> F) -> Comparison {
        self.compare(|executor| executor.try_block_on(async { workload().await }).map(drop))
    }

    /// Runs `workload`, whose tasks may borrow, under each chosen policy, and says what each cost.
    pub fn run_scoped<'env, T>(
        &self,
        mut workload: impl for<'scope> AsyncFnMut(&'scope Scope<'scope, 'env>) -> T,
    ) -> Comparison {
        self.compare(|executor| {
            executor
                .try_scope(async |scope| workload(scope).await)
                .map(drop)
        })
    }

    fn compare(&self, mut run: impl FnMut(&Executor) -> Result<(), RunError>) -> Comparison {
        let row = |policy: &NamedPolicy| {
            // The measured run goes first, which also warms the caches for the timed one.
            let meter = Rc::<WaitMeter>::default();
            let measured = self.run_once(policy, Some(&meter), &mut run);
            let mut row = self.run_once(policy, None, &mut run);
            row.waits = meter.waits();
            row.outcome = match (row.outcome, measured.outcome) {
                (Outcome::Finished, failed @ Outcome::Failed(_)) => failed,
                (Outcome::OutOfTime, _) if meter.has_starved_a_task() => Outcome::Starved,
                (outcome, _) => outcome,
            };
            row
        };
        Comparison::new(self.policies.iter().map(row).collect())
    }

    fn run_once(
        &self,
        (name, policy): &NamedPolicy,
        meter: Option<&Rc<WaitMeter>>,
        run: impl FnOnce(&Executor) -> Result<(), RunError>,
    ) -> Row {
        let executor = Executor::builder()
            .policy(policy())
            .clock(self.clock)
            .build();
        if let Some(meter) = meter {
            executor.hooks().set_poll_observer(meter.clone());
            executor.hooks().report_ready_tasks();
        }
        let (check, start) = (
            LimitCheck::start(executor.hooks(), self.limits, meter.cloned()),
            Instant::now(),
        );
        let ended = catch_unwind(AssertUnwindSafe(|| run(&executor)));
        let (time, stats) = (start.elapsed(), executor.stats());
        let outcome = match (ended, check.outcome()) {
            (Ok(Err(RunError::Stopped)), Some(outcome)) => outcome,
            (Ok(Err(error)), _) => Outcome::Failed(error.to_string()),
            (Ok(Ok(())), _) => Outcome::Finished,
            (Err(panic), _) => {
                let message = format!("the workload panicked: {}", panic_text(&panic));
                discard(panic);
                Outcome::Failed(message)
            }
        };
        let outcome = match (outcome, executor.shutdown()) {
            (outcome, Ok(())) => outcome,
            (Outcome::Failed(first), Err(error)) => {
                Outcome::Failed(format!("{first}\nalso, {error}"))
            }
            (_, Err(error)) => Outcome::Failed(error.to_string()),
        };
        Row {
            policy: name.clone(),
            outcome,
            time,
            spawned: stats.spawned,
            polls: stats.polls,
            peak_live: stats.peak_live,
            waits: Waits::default(),
        }
    }
}

impl fmt::Debug for Comparer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.policies.iter().map(|(name, _)| name).collect();
        f.debug_struct("Comparer")
            .field("policies", &names)
            .field("clock", &self.clock)
            .field("limits", &self.limits)
            .finish()
    }
}
