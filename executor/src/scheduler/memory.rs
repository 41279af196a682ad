//! Allocating ahead of need, and giving memory back after a burst.

use std::cell::Cell;

use super::{Core, wait_nodes};
use crate::key::LaneId;
use crate::trim::Trim;

/// An executor that never sleeps looks at how many tasks it has after this many polls.
pub(super) const POLLS_PER_SAMPLE: u64 = 4096;
/// It trims after this many looks, unless tasks have been coming and going in bulk.
const SAMPLES_PER_TRIM: u32 = 64;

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
}

impl Core {
    /// Allocates all that `capacity` small tasks need.
    pub(super) fn preallocate(&self) {
        let capacity = self.settings.capacity.min(self.settings.max_tasks);
        self.storage.reserve(capacity);
        let lane = self.lane(LaneId::DEFAULT);
        self.ring_of(&lane)
            .edit(|tasks| tasks.reserve(2 * (capacity + 1)));
        lane.reserve(capacity + 1);
    }

    /// Gives back the memory that a burst of tasks has left unused.
    pub(super) fn trim(&self) {
        let capacity = self.settings.capacity;
        self.storage.trim();
        self.extras.borrow_mut().trim(capacity);
        for queue in [&self.ready, &self.doomed, &self.batch, &self.undisposed] {
            queue.trim(capacity);
        }
        self.active.borrow().trim(capacity);
        self.rotation.borrow_mut().trim(0);
        self.sources.iter().for_each(|source| source.trim(capacity));
        wait_nodes::trim(capacity);
    }

    /// Trims now and then while tasks run. A load that comes in bursts keeps its memory between them.
    pub(super) fn trim_if_load_is_steady(&self) {
        let (samples, polls, live) = (&self.samples, self.countdown.polls(), self.live.get());
        if polls < samples.due_at.get() {
            return;
        }
        samples.due_at.set(polls + POLLS_PER_SAMPLE);
        samples.most_live.update(|most| most.max(live));
        samples.taken.update(|taken| (taken + 1) % SAMPLES_PER_TRIM);
        let capacity = self.settings.capacity;
        if samples.taken.get() == 0
            && samples.most_live.replace(live) - live <= capacity.max(1024) + live / 8
        {
            self.trim();
            self.lanes
                .borrow()
                .iter()
                .for_each(|(_, lane)| lane.trim(capacity));
        }
    }
}
