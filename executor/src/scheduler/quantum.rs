//! When a checkpoint yields.
//!
//! Reading the clock costs as much as several yields, so most checkpoints only count down. The
//! number of checkpoints between two readings, the stride, doubles while readings come quickly.

use std::cell::Cell;

use super::Core;
use crate::base::Flags;
use crate::base::platform::Instant;
use crate::raw::TaskRef;
use crate::wait::{Events, current_poll};

/// The longest stride, and so the most checkpoints by which a quantum can overrun.
const MAX_STRIDE: u32 = 256;

#[derive(Default)]
pub(crate) struct Quantum {
    /// Whether runs must repeat exactly, so that no decision may read the real clock.
    is_repeatable: Cell<bool>,
    started: Cell<Option<Instant>>,
    /// How many checkpoints this poll has passed.
    passed: Cell<u64>,
    stride: Cell<u32>,
    /// The rest of the stride is counted here while the safe-point hook wants every checkpoint.
    stride_left: Cell<u32>,
}

impl Quantum {
    pub fn set_repeatable(&self, is_repeatable: bool) {
        self.is_repeatable.set(is_repeatable);
    }

    /// The running task's stride has ended. Takes interrupts, and says whether to yield.
    pub fn checkpoint_yields(&self, core: &Core) -> bool {
        let hook = core.observers.safe_points();
        let advice = hook
            .map(|hook| hook.at_checkpoint(core.hooks()))
            .unwrap_or_default();
        let is_spent = if current_poll::has(Events::TIMED) && self.stride_left.get() != 0 {
            self.stride_left.update(|left| left - 1);
            false
        } else {
            let is_spent = self.is_spent(core);
            if is_spent && advice.must_not_yield {
                self.restart();
            }
            let moved = advice
                .wants_next
                .then(|| current_poll::allow_checkpoints(0));
            self.stride_left.set(moved.unwrap_or(0));
            is_spent
        };
        if is_spent {
            core.load.hasten();
            core.countdown.expire();
            self.note_slow_poll(core);
        }
        current_poll::has(Events::EXITED) || !advice.must_not_yield && (is_spent || is_ending(core))
    }

    /// Has timers, sockets and mail checked before the next poll, as this one may have been long.
    pub fn note_slow_poll(&self, core: &Core) {
        core.sources.check_before_next_poll(core);
        if core.mail.is_burst() {
            core.countdown.expire();
        }
    }

    fn restart(&self) {
        self.started.set(None);
        self.passed.set(0);
        self.stride.set(1);
    }

    /// Whether the quantum is used up. If it is not, this sets the next stride.
    fn is_spent(&self, core: &Core) -> bool {
        let length = core.settings.quantum;
        if !current_poll::has(Events::TIMED) {
            current_poll::note(Events::TIMED);
            self.restart();
        }
        let passed = self.passed.get() + u64::from(self.stride.get());
        self.passed.set(passed);

        let stride = if self.is_repeatable.get() || core.lanes.running_lane_is_repeatable() {
            // One checkpoint counts as a microsecond.
            length.as_micros().saturating_sub(passed.into())
        } else {
            let now = Instant::now();
            let started = self.started.get().unwrap_or(now);
            self.started.set(Some(started));
            let used = now - started;
            let until_deadline = core
                .deadline
                .get()
                .map_or(length, |deadline| deadline - now);
            let left = length.saturating_sub(used).min(until_deadline);
            // The next reading aims for halfway through what is left, at the pace so far.
            let pace = (used.as_nanos() as u64 / passed).max(1);
            let halfway = (left.as_nanos().min(u64::MAX.into()) as u64).div_ceil(2 * pace);
            halfway.min(passed).into()
        };
        let stride = stride.min(MAX_STRIDE.into()) as u32;
        self.stride.set(stride);
        current_poll::allow_checkpoints(stride.saturating_sub(1));
        stride == 0
    }
}

/// Whether the run, or the running task, is to end once this poll returns.
fn is_ending(core: &Core) -> bool {
    let is_aborted = |task: TaskRef| task.flags.any(Flags::ABORTED);
    core.countdown.is_over()
        && (core.reports.ends_run() || core.find(current_poll::key()).is_some_and(is_aborted))
}
