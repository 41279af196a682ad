//! Checks `max_in_flight` against the program's own count of the tasks in flight.

use crate::ledger;

/// Numbers the round's lanes that have a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LimitedLane(usize);

#[derive(Default)]
pub struct Limits {
    lanes: Vec<Count>,
    tick: Tick,
}

#[derive(Debug)]
struct Count {
    limit: usize,
    in_flight: usize,
    /// The most tasks that a tick may have picked which have yet to start.
    picked: usize,
    /// A pause has taken picked tasks out of a tick, and they keep their room until they start.
    keeps_picks: bool,
}

/// A tick picks its tasks at a moment that cannot be seen, between its call and its first poll.
#[derive(Clone, Copy, Default, PartialEq)]
enum Tick {
    #[default]
    Outside,
    Picking,
    Polling,
}

impl Count {
    fn allow_picks(&mut self) {
        self.picked = self.picked.max(self.limit.saturating_sub(self.in_flight));
    }
}

impl Limits {
    pub fn add(&mut self, limit: usize) -> LimitedLane {
        self.lanes.push(Count {
            limit,
            in_flight: 0,
            picked: 0,
            keeps_picks: false,
        });
        LimitedLane(self.lanes.len() - 1)
    }

    pub fn limit(&self, lane: LimitedLane) -> usize {
        self.lanes[lane.0].limit
    }

    /// Whether the lane may count as in flight some tasks that have yet to start.
    pub fn may_have_picked(&self, lane: LimitedLane) -> bool {
        self.lanes[lane.0].picked != 0
    }

    pub fn add_in_flight(&mut self, lane: LimitedLane, difference: isize) {
        let count = &mut self.lanes[lane.0];
        count.in_flight = count.in_flight.checked_add_signed(difference).unwrap();
        if self.tick == Tick::Picking {
            count.allow_picks();
        }
    }

    pub fn check_start(&mut self, lane: LimitedLane) {
        ledger::count(|tally| tally.limited_starts += 1);
        let count = &mut self.lanes[lane.0];
        if self.tick != Tick::Outside || count.in_flight >= count.limit {
            assert!(count.picked > 0, "a task started in a full lane: {count:?}");
            count.picked -= 1;
        }
    }

    pub fn note_pause(&mut self, lane: LimitedLane) {
        let count = &mut self.lanes[lane.0];
        count.keeps_picks |= count.picked != 0;
    }

    pub fn begin_tick(&mut self) {
        self.tick = Tick::Picking;
        self.lanes.iter_mut().for_each(Count::allow_picks);
    }

    pub fn note_poll(&mut self) {
        if self.tick == Tick::Picking {
            self.tick = Tick::Polling;
        }
    }

    /// A tick that ends early leaves the tasks that it has picked to the next run.
    pub fn end_tick(&mut self, is_complete: bool) {
        self.tick = Tick::Outside;
        if is_complete {
            let emptied = self.lanes.iter_mut().filter(|count| !count.keeps_picks);
            emptied.for_each(|count| count.picked = 0);
        }
    }
}
