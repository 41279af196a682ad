//! The name of one arming of one timer.

use std::cmp::Ordering;

use super::Instant;
use crate::key::Id;
use crate::table::Place;

/// Names one arming of one timer, for good. Compares by the order of firing alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arming {
    pub deadline: Instant,
    /// Given to the timer when it is made.
    pub timer: Id,
    /// One word, as a processor stalls on reading whole what it has just written in halves.
    round_and_place: u64,
}

impl Arming {
    #[inline]
    pub fn new(deadline: Instant, timer: Id, round: u32, place: Place) -> Self {
        Self {
            deadline,
            timer,
            round_and_place: u64::from(round) << u32::BITS | u64::from(place.0),
        }
    }

    /// How many times the timer has been armed.
    #[inline]
    pub fn round(&self) -> u32 {
        (self.round_and_place >> u32::BITS) as u32
    }

    #[inline]
    pub fn place(&self) -> Place {
        Place(self.round_and_place as u32)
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

impl Ord for Arming {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Arming {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Arming {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Arming {}
