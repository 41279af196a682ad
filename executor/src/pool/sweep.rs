//! When a worker sweeps the queues for tasks that were aborted, failed or given a new priority.
//!
//! A task cannot be taken out of the middle of a queue, so such a change only raises a count, and
//! each worker that sees the new count goes through the queues. A sweep misses a task that is on its
//! way into a queue, or that a worker holds which blocks before its own sweep. So sweeps go on after
//! the last change, at gaps that double, which costs next to nothing.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// The pause after a sweep, for each task that it saw. This is some twenty times what a task costs
/// the sweep, so a program that aborts all the time beside long queues loses little.
const PAUSE_PER_TASK: Duration = Duration::from_micros(1);
/// A sweep of empty queues costs about as much as this many tasks.
const FIXED_COST: u32 = 16;

#[derive(Default)]
pub(super) struct SweepTimer {
    /// When the last sweep ended, and the pause that it earned.
    last: Cell<Option<(Instant, Duration)>>,
    /// How many such pauses must pass before the next sweep. It is zero until the first change.
    pauses: Cell<u32>,
}

impl SweepTimer {
    /// A task has changed, so the next sweep is due as soon as it is affordable.
    pub fn restart(&self) {
        self.pauses.set(1);
    }

    /// Calls `sweep`, which returns how many tasks it saw, if it is time to.
    pub fn run_if_due(&self, sweep: impl FnOnce() -> usize) {
        let pauses = self.pauses.get();
        let is_over = |(end, pause): (Instant, Duration)| end.elapsed() >= pause * pauses;
        if pauses != 0 && self.last.get().is_none_or(is_over) {
            let cost = u32::try_from(sweep()).map_or(u32::MAX, |tasks| tasks.max(FIXED_COST));
            self.last.set(Some((Instant::now(), PAUSE_PER_TASK * cost)));
            self.pauses.set(pauses.saturating_mul(2));
        }
    }
}
