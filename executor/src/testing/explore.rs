//! One test, many schedules.

use std::cell::RefCell;
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::time::Duration;

use super::delays::Delays;
use super::failure::{Failure, SEED_VARIABLE};
use super::trial::{Limits, Trial};
use crate::base::{DEADLOCK, Dump, RunError, discard, panic_text};
use crate::executor::Executor;
use crate::policy::Random;
use crate::time::Clock;

/// Runs the future that `test` makes under 256 [`Random`] seeds, each on a new executor with the
/// [virtual clock](Clock::Virtual). If the environment variable `FRED_SEED` is set, runs that seed
/// alone. [`Explorer`] has the settings.
///
/// Each [`Lane`](crate::Lane) runs in a random order too, unless it is told to
/// [keep its policy](crate::Lane::keep_policy). A [`scope`](crate::scope()) that the test opens has an
/// executor of its own, which is not explored and has the real clock.
///
/// # Panics
/// At the first seed that fails, with a message that names it and lists the unfinished tasks.
#[track_caller]
pub fn explore<F: Future<Output = ()> + 'static>(test: impl FnMut() -> F) {
    Explorer::new().run(test);
}

/// The settings of [`explore`].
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

    /// How many seeds to try, counting from zero. The default is 256.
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

    /// A run fails once it has made this many polls. The default is 1,000,000.
    pub fn max_polls(mut self, polls: u64) -> Self {
        self.limits.max_polls = polls;
        self
    }

    /// A run fails once more than this much virtual time has passed. The default is a year.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.limits.max_time = time;
        self
    }

    /// A run fails once it has waited this long, in real time, for something that the executor
    /// cannot see. The default is 10 seconds.
    ///
    /// This catches a deadlock that cannot be proved, such as one over a foreign channel. Time under
    /// a [`ClockHold`](super::ClockHold) or a blocking job does not count.
    pub fn max_idle(mut self, time: Duration) -> Self {
        self.limits.max_idle = time;
        self
    }

    /// Now and then holds a ready task back for a seeded time of up to `max`, while the virtual clock
    /// runs. Timeouts then race with the work that they guard, and retries happen, as on a slow machine.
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

    /// As [`explore`], with these settings.
    #[track_caller]
    pub fn run<F: Future<Output = ()> + 'static>(&self, test: impl FnMut() -> F) {
        if let Err(failure) = self.try_run(test) {
            panic!("{failure}");
        }
    }

    /// As [`run`](Self::run), but the first failure is an error.
    ///
    /// # Panics
    /// If `FRED_SEED` is set to something other than a number.
    #[track_caller]
    pub fn try_run<F: Future<Output = ()> + 'static>(
        &self,
        mut test: impl FnMut() -> F,
    ) -> Result<(), Failure> {
        let chosen = env::var_os(SEED_VARIABLE).unwrap_or_default();
        let seeds = match chosen.to_string_lossy().trim() {
            "" => 0..=self.seeds - 1,
            text => match text.parse() {
                Ok(seed) => seed..=seed,
                Err(_) => panic!(
                    "{SEED_VARIABLE} is {text:?}: set it to the number of a seed, or unset it"
                ),
            },
        };
        for seed in seeds {
            self.try_seed(seed, &mut test)?;
        }
        Ok(())
    }

    /// Runs one seed.
    #[track_caller]
    pub fn try_seed<F: Future<Output = ()> + 'static>(
        &self,
        seed: u64,
        test: impl FnOnce() -> F,
    ) -> Result<(), Failure> {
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

        let made = catch_unwind(AssertUnwindSafe(|| {
            let _entered = executor.enter();
            test()
        }));
        // Inside the closure of a `map`, the spawn would lose the caller's line.
        let main = match made {
            Ok(future) => Ok(executor.spawn(future)),
            Err(panic) => Err(panic),
        };
        let mut dump = Dump::new(Vec::new(), Vec::new(), Vec::new());
        // Only the test's own code, or a foreign waker, can panic in here.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let main = main.unwrap_or_else(|panic| resume_unwind(panic));
            match (executor.try_block_on(main), trial.exceeded()) {
                (Ok(Err(error)), _) => Some(error.to_string()),
                (Err(RunError::Stopped) | Ok(Ok(())), Some(limit)) => Some(format!(
                    "the run went past `{limit}`: look for a loop or a wait that never ends, or raise \
                     `Explorer::{limit}`"
                )),
                (Ok(Ok(())), None) => None,
                // Its own message would repeat the dump.
                (Err(RunError::Deadlock(_)), _) => Some(DEADLOCK.to_owned()),
                (Err(error), _) => Some(error.to_string()),
            }
        }));
        let cause = outcome.unwrap_or_else(|panic| {
            let cause = format!("a panic: {}", panic_text(&panic));
            discard(panic);
            Some(cause)
        });
        if cause.is_some() {
            dump = executor.dump();
        }
        let cause = match (cause, executor.shutdown()) {
            (None, Ok(())) => return Ok(()),
            (Some(cause), Ok(())) => cause,
            (None, Err(error)) => error.to_string(),
            (Some(cause), Err(error)) => format!("{cause}\nalso, {error}"),
        };
        Err(Failure { seed, cause, dump })
    }
}
