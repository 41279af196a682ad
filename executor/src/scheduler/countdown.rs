//! Counts polls, and tells the run loop when to stop for its rare work, in one subtraction.

use std::cell::Cell;

#[derive(Default)]
pub(super) struct Countdown {
    left: Cell<u64>,
    /// What `polls` will be when none is left.
    end: Cell<u64>,
}

impl Countdown {
    /// How many polls have begun.
    #[inline]
    pub fn polls(&self) -> u64 {
        self.end.get() - self.left.get()
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.left.get() == 0
    }

    /// Counts a poll. The countdown must not be over.
    #[inline]
    pub fn count(&self) {
        self.left.update(|left| left - 1);
    }

    /// Counts a poll, even if the countdown is over.
    pub fn count_one_anyway(&self) {
        self.set(self.left.get().max(1));
        self.count();
    }

    /// Takes back a count, for a queue entry that turned out to be stale.
    pub fn uncount(&self) {
        self.end.update(|end| end - 1);
    }

    /// Allows this many more polls.
    #[inline]
    pub fn set(&self, polls: u64) {
        self.end.set(self.polls() + polls);
        self.left.set(polls);
    }

    /// Allows no more polls, so that the run loop attends before the next.
    #[inline]
    pub fn expire(&self) {
        self.set(0);
    }

    /// Allows no polls past this count, if one is given.
    pub fn end_by(&self, count: Option<u64>) {
        count.inspect(|count| self.limit(count.saturating_sub(self.polls())));
    }

    /// Allows at most this many more polls.
    #[inline]
    pub fn limit(&self, polls: u64) {
        self.set(polls.min(self.left.get()));
    }
}
