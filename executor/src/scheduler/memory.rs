//! Giving memory back after a burst of tasks.

use std::cell::Cell;

use super::Core;
use crate::wait;

/// An executor that never sleeps samples how many tasks it has after this many polls.
pub(super) const POLLS_PER_SAMPLE: u64 = 4096;
/// It trims after this many samples, unless tasks have been coming and going in bulk.
const SAMPLES_PER_TRIM: u32 = 64;

/// Gives back what is unused, down to the executor's `capacity`.
pub(super) fn trim(core: &Core) {
    let capacity = core.settings.capacity;
    core.storage.trim();
    core.extras.trim(capacity);
    core.endings.trim(capacity);
    core.lanes
        .trim_active(capacity, core.host.tick_waits().len());
    core.sources.iter().for_each(|source| source.trim(capacity));
    core.host.tick_waits().trim(capacity);
    wait::trim(capacity);
}

/// Tells a busy executor when to trim.
#[derive(Default)]
pub(super) struct LoadSamples {
    /// The poll count at which the next sample is due.
    due_at: Cell<u64>,
    taken: Cell<u32>,
    most_live: Cell<usize>,
}

impl LoadSamples {
    /// Makes the next sample due at once, as a slow poll has taken the time of many.
    pub fn hasten(&self) {
        self.due_at.set(0);
    }

    /// Trims now and then. A load that comes in bursts keeps its memory between them.
    #[inline]
    pub fn trim_if_steady(&self, core: &Core) {
        if core.countdown.polls() >= self.due_at.get() {
            self.sample(core);
        }
    }

    #[cold]
    fn sample(&self, core: &Core) {
        let (polls, live) = (core.countdown.polls(), core.counts.live());
        self.due_at.set(polls + POLLS_PER_SAMPLE);
        core.sources
            .iter()
            .for_each(|source| source.sample(core.hooks()));
        self.most_live.update(|most| most.max(live));
        self.taken.update(|taken| (taken + 1) % SAMPLES_PER_TRIM);
        let capacity = core.settings.capacity;
        if self.taken.get() == 0
            && self.most_live.replace(live) - live <= capacity.max(1024) + live / 8
        {
            trim(core);
            core.lanes.trim_all(capacity);
        }
    }
}
