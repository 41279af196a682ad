//! One test, many schedules.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;
use std::{env, thread};

use super::delays::Delays;
use super::failure::{Failure, SEED_VARIABLE};
use super::trial::{Limits, Trial};
use crate::base::{DEADLOCK, Dump, JoinError, RunError, discard, panic_text};
use crate::executor::Executor;
use crate::policy::Random;
use crate::task::Scope;
use crate::time::Clock;

/// Runs a test 256 times, with its tasks in a random order each time, to find bugs that depend on
/// the order.
///
/// Each run calls `test` for a future, and runs that on a new executor with the
/// [virtual clock](Clock::Virtual) and the policy [`Random`]. The order follows from a number, the
/// *seed*. To repeat one run alone, set the environment variable `FRED_SEED` to its seed.
/// [`Explorer`] has the settings.
///
/// Each [`Lane`](crate::Lane) runs in a random order too, unless it is told to
/// [keep its policy](crate::Lane::keep_policy). For tasks that borrow, use [`explore_scoped`]: a
/// [`scope`](crate::scope()) that the test opens has an executor of its own, which is not explored.
///
/// # Panics
/// At the first seed that fails, with a message that names it and lists the unfinished tasks.
#[track_caller]
pub fn explore<F: Future<Output = ()> + 'static>(test: impl FnMut() -> F) {
    Explorer::new().run(test);
}

/// Runs a test whose tasks may borrow 256 times, in a random order each time.
///
/// It is [`explore`] with a [scope](Executor::scope) for each run.
///
/// # Panics
/// At the first seed that fails.
///
/// # Example
/// ```
/// let prices = [3, 4];
/// fred_executor::testing::explore_scoped(async |scope| {
///     let tasks = prices.each_ref().map(|price| scope.spawn(async move { 2 * price }));
///     let doubled = futures::future::try_join_all(tasks).await.unwrap();
///     assert_eq!(doubled, [6, 8]);
/// });
/// ```
#[track_caller]
pub fn explore_scoped<'env>(test: impl for<'scope> AsyncFnMut(&'scope Scope<'scope, 'env>)) {
    Explorer::new().run_scoped(test);
}

/// Runs a test in many random orders, as [`explore`] does, with settings that you choose.
///
/// ```
/// use fred_executor::testing::Explorer;
///
/// let spin = || async {
///     loop {
///         fred_executor::yield_now().await;
///     }
/// };
/// let failure = Explorer::new().max_polls(1000).try_run(spin).unwrap_err();
/// assert!(failure.to_string().contains("max_polls"));
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `run` to explore"]
pub struct Explorer {
    seeds: u64,
    limits: Limits,
    max_delay: Duration,
    keeps_lane_policies: bool,
}

impl Default for Explorer {
    fn default() -> Self {
        Self {
            seeds: 256,
            max_delay: Duration::ZERO,
            keeps_lane_policies: false,
            limits: Limits {
                max_polls: 1_000_000,
                max_time: Duration::from_secs(365 * 24 * 3600),
                max_idle: Duration::from_secs(10),
            },
        }
    }
}

impl Explorer {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many seeds to try, counting from zero. The default is 256.
    ///
    /// # Panics
    /// If `count` is zero, as nothing would be tested.
    #[track_caller]
    pub fn seeds(mut self, count: u64) -> Self {
        assert!(
            count > 0,
            "with no seeds nothing would be tested: ask for one at least"
        );
        self.seeds = count;
        self
    }

    /// Sets how many polls a run may make before it fails. The default is 1,000,000.
    pub fn max_polls(mut self, polls: u64) -> Self {
        self.limits.max_polls = polls;
        self
    }

    /// Sets how much virtual time may pass before a run fails. The default is a year.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.limits.max_time = time;
        self
    }

    /// Sets how long a run may wait, in real time, for something that the executor cannot see,
    /// before it fails. The default is 10 seconds.
    ///
    /// This catches a deadlock that cannot be proved, such as one over another crate's channel.
    /// Time under
    /// a [`ClockHold`](super::ClockHold) or a blocking job does not count.
    pub fn max_idle(mut self, time: Duration) -> Self {
        self.limits.max_idle = time;
        self
    }

    /// Now and then delays a ready task by up to `max` of virtual time, as a slow machine would.
    ///
    /// Timeouts then race with the work that they guard, and retries happen. The delays follow from
    /// the seed.
    ///
    /// By default there are no delays, and times stay exact.
    ///
    /// ```
    /// use fred_executor::testing::Explorer;
    /// use fred_executor::time::{Duration, timeout};
    ///
    /// let hasty = || async {
    ///     let work = fred_executor::spawn(async {});
    ///     timeout(Duration::from_millis(10), work).await.unwrap().unwrap();
    /// };
    /// assert!(Explorer::new().try_run(hasty).is_ok());
    /// assert!(Explorer::new().delays(Duration::from_millis(50)).try_run(hasty).is_err());
    /// ```
    pub fn delays(mut self, max: Duration) -> Self {
        self.max_delay = max;
        self
    }

    /// Lets every lane [keep its policy](crate::Lane::keep_policy).
    pub fn keep_lane_policies(mut self) -> Self {
        self.keeps_lane_policies = true;
        self
    }

    /// Runs `test` once for each seed. See [`explore`].
    ///
    /// # Panics
    /// At the first seed that fails.
    #[track_caller]
    pub fn run<F: Future<Output = ()> + 'static>(&self, test: impl FnMut() -> F) {
        if let Err(failure) = self.try_run(test) {
            panic!("{failure}");
        }
    }

    /// Runs `test` once for each seed, and returns the first failure as an error.
    ///
    /// # Panics
    /// If `FRED_SEED` is set to something other than a number.
    #[track_caller]
    pub fn try_run<F: Future<Output = ()> + 'static>(
        &self,
        mut test: impl FnMut() -> F,
    ) -> Result<(), Failure> {
        for seed in self.chosen_seeds() {
            self.try_seed(seed, &mut test)?;
        }
        Ok(())
    }

    /// Runs `test`, whose tasks may borrow, once for each seed. See [`explore_scoped`].
    ///
    /// # Panics
    /// At the first seed that fails.
    #[track_caller]
    pub fn run_scoped<'env>(&self, test: impl for<'scope> AsyncFnMut(&'scope Scope<'scope, 'env>)) {
        if let Err(failure) = self.try_run_scoped(test) {
            panic!("{failure}");
        }
    }

    /// Runs `test`, whose tasks may borrow, once for each seed, and returns the first failure as an
    /// error.
    ///
    /// # Panics
    /// If `FRED_SEED` is set to something other than a number.
    #[track_caller]
    pub fn try_run_scoped<'env>(
        &self,
        mut test: impl for<'scope> AsyncFnMut(&'scope Scope<'scope, 'env>),
    ) -> Result<(), Failure> {
        for seed in self.chosen_seeds() {
            let (executor, trial) = self.prepare(seed);
            let dump = Cell::new(None);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                executor.try_scope(async |scope| {
                    let _last_look = DumpOnDrop(&executor, &dump);
                    test(scope).await;
                    Ok(())
                })
            }));
            judge(seed, &trial, outcome, dump.take(), executor)?;
        }
        Ok(())
    }

    #[track_caller]
    fn chosen_seeds(&self) -> RangeInclusive<u64> {
        let chosen = env::var_os(SEED_VARIABLE).unwrap_or_default();
        match chosen.to_string_lossy().trim() {
            "" => 0..=self.seeds - 1,
            text => match text.parse() {
                Ok(seed) => seed..=seed,
                Err(_) => panic!(
                    "{SEED_VARIABLE} is {text:?}: set it to the number of a seed, or unset it"
                ),
            },
        }
    }

    /// Runs `test` once, in the order that `seed` gives, and returns any failure.
    #[track_caller]
    pub fn try_seed<F: Future<Output = ()> + 'static>(
        &self,
        seed: u64,
        test: impl FnOnce() -> F,
    ) -> Result<(), Failure> {
        let (executor, trial) = self.prepare(seed);
        let made = catch_unwind(AssertUnwindSafe(|| {
            let _entered = executor.enter();
            test()
        }));
        // Inside the closure of a `map`, the spawn would lose the caller's line.
        let main = match made {
            Ok(future) => Ok(executor.spawn(future)),
            Err(panic) => Err(panic),
        };
        // Only the test's own code, or a foreign waker, can panic in here.
        let outcome =
            main.and_then(|main| catch_unwind(AssertUnwindSafe(|| executor.try_block_on(main))));
        judge(seed, &trial, outcome, None, executor)
    }

    fn prepare(&self, seed: u64) -> (Executor, Rc<Trial>) {
        let executor = Executor::builder()
            .policy(Random::new(seed))
            .clock(Clock::Virtual)
            .build();
        let trial = Trial::start(&executor, seed, self.limits);
        // These numbers are a stream of their own, so that the test's stay the same with any settings.
        let mut rng = fastrand::Rng::with_seed(seed.rotate_left(32) ^ 1);
        if !self.max_delay.is_zero() {
            let delays = Delays::new(self.max_delay, rng.fork());
            executor.hooks().set_poll_observer(Rc::new(delays));
        }
        if !self.keeps_lane_policies {
            let rng = RefCell::new(rng);
            let random = move || Random::new(rng.borrow_mut().u64(..)).into();
            executor.hooks().substitute_lane_policies(random);
        }
        (executor, trial)
    }
}

/// Takes a dump as a scope's body ends. The scope's tasks are gone by the time that it returns.
struct DumpOnDrop<'a>(&'a Executor, &'a Cell<Option<Dump>>);

impl Drop for DumpOnDrop<'_> {
    fn drop(&mut self) {
        self.1.set(Some(self.0.dump()));
    }
}

/// Shuts the executor down, and tells whether the seed has failed. `dump` is one that was taken earlier.
fn judge(
    seed: u64,
    trial: &Trial,
    outcome: thread::Result<Result<Result<(), JoinError>, RunError>>,
    mut dump: Option<Dump>,
    executor: Executor,
) -> Result<(), Failure> {
    let cause = match (outcome, trial.exceeded()) {
        (Ok(Ok(Err(error))), _) => Some(error.to_string()),
        (Ok(Err(RunError::Stopped) | Ok(Ok(()))), Some(limit)) => Some(format!(
            "the run went past `{limit}`: look for a loop or a wait that never ends, or raise \
             `Explorer::{limit}`"
        )),
        (Ok(Ok(Ok(()))), None) => None,
        // Its own message would repeat the dump.
        (Ok(Err(RunError::Deadlock(stuck))), _) => {
            dump = dump.map(|_| stuck);
            Some(DEADLOCK.to_owned())
        }
        (Ok(Err(error)), _) => Some(error.to_string()),
        (Err(panic), _) => {
            let cause = format!("a panic: {}", panic_text(&panic));
            discard(panic);
            Some(cause)
        }
    };
    let dump = match cause {
        Some(_) => dump.unwrap_or_else(|| executor.dump()),
        None => Dump::new(Vec::new(), Vec::new(), Vec::new()),
    };
    let cause = match (cause, executor.shutdown()) {
        (None, Ok(())) => return Ok(()),
        (Some(cause), Ok(())) => cause,
        (None, Err(error)) => error.to_string(),
        (Some(cause), Err(error)) => format!("{cause}\nalso, {error}"),
    };
    Err(Failure { seed, cause, dump })
}
