//! One test, many schedules.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::time::Duration;
use std::{env, error, fmt};

use crate::dump::Dump;
use crate::error::{DEADLOCK, RunError};
use crate::executor::Executor;
use crate::join_error::{discard, panic_text};
use crate::policy::Random;
use crate::scheduler::Core;
use crate::scheduler::sources::{Kind, Occasion, Outlook, Source};
use crate::time::timers::Timers;
use crate::time::{Clock, Instant};

const SEED_VARIABLE: &str = "FRED_SEED";

/// Runs the future that `test` makes under 256 [`Random`] seeds, each on a new executor with the
/// [virtual clock](Clock::Virtual). If the environment variable `FRED_SEED` is set, runs that seed
/// alone. [`Explorer`] has the settings.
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
    max_polls: u64,
    max_time: Duration,
    max_idle: Duration,
}

impl Default for Explorer {
    fn default() -> Self {
        Self {
            seeds: 256,
            max_polls: 1_000_000,
            max_time: Duration::from_secs(365 * 24 * 3600),
            max_idle: Duration::from_secs(10),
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
        self.max_polls = polls;
        self
    }

    /// A run fails once more than this much virtual time has passed. The default is a year.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.max_time = time;
        self
    }

    /// A run fails once it has waited this long, in real time, for something that the executor
    /// cannot see. The default is 10 seconds.
    ///
    /// This catches a deadlock that cannot be proved, such as one over a foreign channel. Time under
    /// a [`ClockHold`](super::ClockHold) or a blocking job does not count.
    pub fn max_idle(mut self, time: Duration) -> Self {
        self.max_idle = time;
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
        let trial = Rc::new(Trial {
            // Not the policy's own stream, or the numbers would follow the schedule.
            rng: RefCell::new(fastrand::Rng::with_seed(!seed)),
            max_polls: self.max_polls,
            ends_at: executor.now() + self.max_time,
            max_idle: self.max_idle,
            idle_since: Cell::new(None),
            exceeded: Cell::new(None),
        });
        executor.core.source_or(Kind::Limits, || Rc::clone(&trial));
        executor.core.pace_sources();

        let made = catch_unwind(AssertUnwindSafe(|| {
            let _entered = executor.enter();
            test()
        }));
        let main = match made {
            Ok(future) => Ok(executor.spawn(future)),
            Err(panic) => Err(panic),
        };
        let mut dump = Dump::new(Vec::new());
        let dump_slot = &mut dump;
        // The executor is dropped in here, as a panic that shutdown uncovers fails the seed too.
        let outcome = catch_unwind(AssertUnwindSafe(move || {
            let main = main.unwrap_or_else(|panic| {
                *dump_slot = executor.dump();
                resume_unwind(panic)
            });
            let cause = match (executor.try_block_on(main), trial.exceeded.get()) {
                (_, Some(limit)) => format!(
                    "the run went past `{limit}`: look for a loop or a wait that never ends, or raise \
                     `Explorer::{limit}`"
                ),
                (Ok(Ok(())), None) => return Ok(()),
                (Ok(Err(error)), None) => error.to_string(),
                // Its own message would repeat the dump.
                (Err(RunError::Deadlock(_)), None) => DEADLOCK.to_owned(),
                (Err(error), None) => error.to_string(),
            };
            *dump_slot = executor.dump();
            Err(cause)
        }));
        let outcome = outcome.unwrap_or_else(|panic| {
            let cause = format!("a panic: {}", panic_text(&panic));
            discard(panic);
            Err(cause)
        });
        outcome.map_err(|cause| Failure { seed, cause, dump })
    }
}

/// One seed's run: its numbers, and its limits.
pub(super) struct Trial {
    pub rng: RefCell<fastrand::Rng>,
    max_polls: u64,
    ends_at: Instant,
    max_idle: Duration,
    /// When the executor last ran out of work, and at which poll.
    idle_since: Cell<Option<(std::time::Instant, u64)>>,
    exceeded: Cell<Option<&'static str>>,
}

impl Source for Trial {
    fn is_active(&self) -> bool {
        true
    }

    fn deliver(&self, core: &Core, _: Occasion) {
        if core.countdown.polls() > self.max_polls {
            self.exceeded.set(Some("max_polls"));
        } else if Timers::of(core).now() > self.ends_at {
            self.exceeded.set(Some("max_time"));
        } else if self.idle_left(core).is_some_and(|left| left.is_zero()) {
            self.exceeded.set(Some("max_idle"));
        } else {
            return;
        }
        core.stop();
    }

    fn outlook(&self, _: &Core) -> Outlook {
        Outlook::Nothing
    }

    fn patience(&self, core: &Core) -> Option<Duration> {
        if core.outside_work.is_held() {
            self.idle_since.set(None);
        } else if self.idle_left(core).is_none() {
            self.idle_since
                .set(Some((std::time::Instant::now(), core.countdown.polls())));
        }
        self.idle_left(core)
    }
}

impl Trial {
    /// How much longer it may wait, if nothing has been polled since it began to.
    fn idle_left(&self, core: &Core) -> Option<Duration> {
        let (since, polls) = self.idle_since.get()?;
        (polls == core.countdown.polls()).then(|| self.max_idle.saturating_sub(since.elapsed()))
    }
}

/// The first seed that failed, and how.
pub struct Failure {
    seed: u64,
    cause: String,
    dump: Dump,
}

impl Failure {
    /// The seed to give `FRED_SEED` or [`Explorer::try_seed`].
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The tasks that were unfinished when the run failed, and what each waited for. The message
    /// shows it too, unless it is empty, as it is after a panic during shutdown.
    pub fn dump(&self) -> &Dump {
        &self.dump
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, cause, dump } = self;
        writeln!(f, "seed {seed} failed: {cause}")?;
        if !dump.tasks().is_empty() {
            writeln!(f, "{dump}")?;
        }
        write!(f, "To run that seed alone, set {SEED_VARIABLE}={seed}")
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Failure {}
