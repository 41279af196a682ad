//! A timer's entry in the queue.

use std::cmp::Ordering;

use super::Instant;
use crate::base::{Id, TableIndex};

/// Names a timer and one of the times that it was armed, so that an entry from an earlier time is
/// seen to be stale. Entries compare by the order of firing alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimerEntry {
    pub deadline: Instant,
    /// Given to the timer when it is made.
    pub timer: Id,
    /// One word, as a processor stalls on reading whole what it has just written in halves.
    round_and_index: u64,
}

impl TimerEntry {
    #[inline]
    pub fn new(deadline: Instant, timer: Id, round: u32, index: TableIndex) -> Self {
        Self {
            deadline,
            timer,
            round_and_index: u64::from(round) << u32::BITS | u64::from(index.0),
        }
    }

    /// How many times the timer has been armed.
    #[inline]
    pub fn round(&self) -> u32 {
        (self.round_and_index >> u32::BITS) as u32
    }

    #[inline]
    pub fn index(&self) -> TableIndex {
        TableIndex(self.round_and_index as u32)
    }

    #[inline]
    pub fn is(&self, timer: Id, round: u32) -> bool {
        self.timer == timer && self.round() == round
    }

    /// The deadline and then the timer as one number, which compares without a branch.
    #[inline]
    fn rank(&self) -> i128 {
        i128::from(self.deadline.nanos()) << u64::BITS | i128::from(self.timer.as_u64())
    }
}

impl Ord for TimerEntry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for TimerEntry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for TimerEntry {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for TimerEntry {}
