//! Measuring how long tasks wait between becoming ready and being polled.
//!
//! Time here passes only inside polls. So the cost of measuring, which lies between them, is left out.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use super::Waits;
use crate::base::platform::Instant;
use crate::base::{Id, Identity};
use crate::scheduler::hooks::{Hooks, PollObserver};

/// The bits of a wait in nanoseconds, as an `f32`, less this many are its bucket: 32 to each doubling.
const BUCKET_SHIFT: u32 = 18;

#[derive(Default)]
pub(super) struct WaitMeter {
    /// The length of all finished polls together.
    busy: Cell<Duration>,
    poll_began: Cell<Option<Instant>>,
    /// The tasks that have become ready in this poll. They wait from its end.
    newly_ready: RefCell<Vec<Id>>,
    ready_since: RefCell<HashMap<Id, Duration>>,
    buckets: RefCell<Vec<u64>>,
    longest: Cell<Duration>,
    /// The longest wait of a task that was still ready when the run was stopped.
    longest_unserved: Cell<Duration>,
}

impl WaitMeter {
    fn record(&self, wait: Duration) {
        let bucket = ((wait.as_nanos() as f32).to_bits() >> BUCKET_SHIFT) as usize;
        let mut buckets = self.buckets.borrow_mut();
        if buckets.len() <= bucket {
            buckets.resize(bucket + 1, 0);
        }
        buckets[bucket] += 1;
        self.longest.update(|longest| longest.max(wait));
    }

    fn add_poll(&self, length: Duration) {
        // A coarse clock may not move during a poll, and a wait of zero must mean that there was none.
        self.busy
            .update(|busy| busy + length.max(Duration::from_nanos(1)));
    }

    fn stamp_newly_ready(&self) {
        let mut ready_since = self.ready_since.borrow_mut();
        for task in self.newly_ready.borrow_mut().drain(..) {
            ready_since.entry(task).or_insert(self.busy.get());
        }
    }

    /// The run is being stopped. Those of its tasks that are still ready have waited until now.
    pub fn count_unserved(&self, unfinished: impl Iterator<Item = Id>) {
        let ready_since = self.ready_since.take();
        for since in unfinished.filter_map(|task| ready_since.get(&task)) {
            let wait = self.busy.get() - *since;
            self.record(wait);
            self.longest_unserved.update(|longest| longest.max(wait));
        }
    }

    /// Whether a task was ready, and was not polled, for the whole second half of the run.
    pub fn has_starved_a_task(&self) -> bool {
        self.longest_unserved.get() > self.busy.get() / 2
    }

    pub fn waits(&self) -> Waits {
        let buckets = self.buckets.borrow();
        let total: u64 = buckets.iter().sum();
        let percentile = |percent: u64| {
            let mut seen = 0;
            let bucket = buckets.iter().position(|count| {
                seen += count;
                seen * 100 >= total * percent
            });
            let nanos = f32::from_bits((bucket.unwrap_or(0) as u32) << BUCKET_SHIFT);
            Duration::from_nanos(nanos as u64).min(self.longest.get())
        };
        Waits {
            median: percentile(50),
            p99: percentile(99),
            longest: self.longest.get(),
        }
    }
}

impl PollObserver for WaitMeter {
    fn task_is_ready(&self, task: Id) {
        self.newly_ready.borrow_mut().push(task);
    }

    fn before_poll(&self, _: Hooks<'_>, task: Identity) {
        self.stamp_newly_ready();
        if let Some(since) = self.ready_since.borrow_mut().remove(&task.id) {
            self.record(self.busy.get() - since);
        }
        self.poll_began.set(Some(Instant::now()));
    }

    fn after_poll(&self) {
        if let Some(began) = self.poll_began.take() {
            self.add_poll(began.elapsed());
        }
        self.stamp_newly_ready();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_poll_too_short_for_the_clock_is_still_a_wait() {
        let (meter, task) = (WaitMeter::default(), Id::next());
        meter.task_is_ready(task);
        meter.stamp_newly_ready();
        meter.add_poll(Duration::ZERO);
        meter.count_unserved([task].into_iter());
        assert_eq!(meter.waits().median, Duration::from_nanos(1));
    }
}
