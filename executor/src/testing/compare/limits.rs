//! Stopping a run that explodes or does not end, at no cost to the polls in between.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::Outcome;
use super::waits::WaitMeter;
use crate::base::RunError;
use crate::base::platform::Instant;
use crate::scheduler::hooks::{EventSource, Hooks, Phase};

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub max_tasks: usize,
    pub max_time: Duration,
}

pub(super) struct LimitCheck {
    limits: Limits,
    start: Instant,
    outcome: RefCell<Option<Outcome>>,
    meter: Option<Rc<WaitMeter>>,
}

impl LimitCheck {
    pub fn start(hooks: Hooks<'_>, limits: Limits, meter: Option<Rc<WaitMeter>>) -> &Self {
        let (start, outcome) = (Instant::now(), RefCell::default());
        hooks.source_or(|| {
            Rc::new(Self {
                limits,
                start,
                outcome,
                meter,
            })
        })
    }

    /// Why it stopped the run, if it did.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.take()
    }
}

impl EventSource for LimitCheck {
    fn sample(&self, hooks: Hooks<'_>) {
        let outcome = if hooks.live_tasks() > self.limits.max_tasks {
            Outcome::TooManyTasks
        } else if self.start.elapsed() >= self.limits.max_time {
            Outcome::OutOfTime
        } else {
            return;
        };
        if let Some(meter) = &self.meter {
            meter.count_unserved(hooks.dump().tasks().iter().map(|task| task.id));
        }
        self.outcome.replace(Some(outcome));
        hooks.end_run(RunError::Stopped);
    }

    fn max_sleep(&self, _: Hooks<'_>) -> Option<Duration> {
        Some(self.limits.max_time.saturating_sub(self.start.elapsed()))
    }

    fn deliver(&self, hooks: Hooks<'_>, phase: Phase) {
        if phase == Phase::AfterSleep && !hooks.has_work() {
            self.sample(hooks);
        }
    }
}
