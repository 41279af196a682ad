//! One seed's run: its random numbers, and the limits that end it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use crate::base::RunError;
use crate::base::platform;
use crate::executor::Executor;
use crate::scheduler::hooks::{EventSource, Hooks, Phase};
use crate::time::Instant;
use crate::time::Timers;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub max_polls: u64,
    pub max_time: Duration,
    pub max_idle: Duration,
}

pub(super) struct Trial {
    pub rng: RefCell<fastrand::Rng>,
    limits: Limits,
    ends_at: Instant,
    /// When the executor last ran out of work, and at which poll.
    idle_since: Cell<Option<(platform::Instant, u64)>>,
    exceeded: Cell<Option<&'static str>>,
}

impl Trial {
    pub fn start(executor: &Executor, seed: u64, limits: Limits) -> Rc<Self> {
        let trial = Rc::new(Self {
            // Not the policy's own stream, or the numbers would follow the schedule.
            rng: RefCell::new(fastrand::Rng::with_seed(!seed)),
            limits,
            ends_at: executor.now() + limits.max_time,
            idle_since: Cell::new(None),
            exceeded: Cell::new(None),
        });
        executor.hooks().source_or(|| Rc::clone(&trial));
        executor.hooks().activate_sources();
        trial
    }

    /// The name of the limit that stopped the run, if one did.
    pub fn exceeded(&self) -> Option<&'static str> {
        self.exceeded.get()
    }

    /// How much longer it may wait, if nothing has been polled since it began to.
    fn idle_left(&self, hooks: Hooks<'_>) -> Option<Duration> {
        let (since, polls) = self.idle_since.get()?;
        (polls == hooks.polls()).then(|| self.limits.max_idle.saturating_sub(since.elapsed()))
    }
}

impl EventSource for Trial {
    fn is_active(&self) -> bool {
        true
    }

    fn deliver(&self, hooks: Hooks<'_>, _: Phase) {
        if hooks.polls() > self.limits.max_polls {
            self.exceeded.set(Some("max_polls"));
        } else if Timers::of(hooks).now() > self.ends_at {
            self.exceeded.set(Some("max_time"));
        } else if self.idle_left(hooks).is_some_and(|left| left.is_zero()) {
            self.exceeded.set(Some("max_idle"));
        } else {
            return;
        }
        hooks.end_run(RunError::Stopped);
    }

    fn max_sleep(&self, hooks: Hooks<'_>) -> Option<Duration> {
        if hooks.is_clock_held() {
            self.idle_since.set(None);
        } else if self.idle_left(hooks).is_none() {
            self.idle_since
                .set(Some((platform::Instant::now(), hooks.polls())));
        }
        self.idle_left(hooks)
    }
}
