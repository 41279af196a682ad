//! The documented order of each policy. It leaves open whatever the documentation does.

use std::collections::BTreeMap;

use fred_executor::policy::{Adaptive, AnyPolicy, DepthFirst, Lifo, Ranked};

use crate::ledger;

/// `Adaptive` is `Fifo` while at most this many tasks are ready.
const FIFO_LIMIT: usize = 256;
/// The queue behind a stack is served once in this many polls, and a task keeps its place this often.
const TURN: u64 = 61;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Lifo,
    DepthFirst,
    Adaptive,
    Ranked,
}

impl Order {
    pub fn policy(self) -> AnyPolicy {
        match self {
            Self::Lifo => Lifo.into(),
            Self::DepthFirst => DepthFirst.into(),
            Self::Adaptive => Adaptive.into(),
            Self::Ranked => Ranked.into(),
        }
    }

    fn is_stack(self) -> bool {
        matches!(self, Self::Lifo | Self::DepthFirst)
    }
}

/// Why a task is ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    Spawned,
    Woken,
    Forced,
    Yielded,
    Outside,
    /// It was in the stack when an outside event came, and leaves that at a moment that cannot be seen.
    Raised,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    why: Why,
    /// Counts up with each task that becomes ready.
    number: u64,
    /// The poll or the host's turn in which it became ready.
    turn: u64,
    /// How many tasks had been taken from the stack by then.
    layer: u64,
    rank: i64,
    /// A change of rank may or may not cost a task its place among its equals.
    has_moved: bool,
    /// It may get back a place behind the stack that it left, as a forced yield resets its tokens' version.
    may_be_early: bool,
    /// It must be polled by this count of polls, if it is behind a stack.
    due: u64,
}

impl Place {
    fn is_stacked(&self) -> bool {
        matches!(self.why, Why::Spawned | Why::Woken | Why::Forced)
    }

    fn is_behind(&self) -> bool {
        matches!(self.why, Why::Yielded | Why::Outside)
    }
}

#[derive(Default)]
struct Member {
    rank: i64,
    forced_yields: u64,
    has_left_queue: bool,
    may_be_early: bool,
}

pub struct Model {
    pub order: Order,
    tasks: Vec<Member>,
    ready: BTreeMap<usize, Place>,
    pushes: u64,
    turns: u64,
    layers: u64,
    polls: u64,
    /// How many ready tasks were aborted. Their entries may still be in the queue.
    stale: usize,
    has_overflowed: bool,
    allows_any_order: bool,
    /// A forced yield has found tasks behind the stack, so one of those is next.
    behind_is_due: bool,
    /// The count of forced yields of the running task, which stands only if it is forced again.
    streak: u64,
}

impl Model {
    pub fn new(order: Order) -> Self {
        Self {
            order,
            tasks: Vec::new(),
            ready: BTreeMap::new(),
            pushes: 0,
            turns: 0,
            layers: 0,
            polls: 0,
            stale: 0,
            has_overflowed: false,
            allows_any_order: false,
            behind_is_due: false,
            streak: 0,
        }
    }

    pub fn ready(&self) -> usize {
        self.ready.len()
    }

    pub fn rank(&self, task: usize) -> i64 {
        self.tasks[task].rank
    }

    pub fn begin_host_turn(&mut self) {
        self.turns += 1;
    }

    /// A lane that gets its turn back starts again to count the polls until it serves its queue.
    pub fn note_new_turn(&mut self) {
        for place in self.ready.values_mut() {
            place.due = place.due.saturating_add(TURN);
        }
    }

    pub fn allow_any_order(&mut self) {
        self.allows_any_order = true;
    }

    pub fn check_stall(&self) {
        assert!(self.ready.is_empty(), "tasks were lost: {:?}", self.ready);
    }

    pub fn spawn(&mut self, rank: i64) -> usize {
        self.tasks.push(Member {
            rank,
            ..Member::default()
        });
        self.push(self.tasks.len() - 1, Why::Spawned);
        self.tasks.len() - 1
    }

    /// Tells whether the model knows what this wake-up does, and so whether to make it.
    pub fn wake(&mut self, task: usize, why: Why) -> bool {
        match (self.ready.get(&task), why) {
            (None, _) => self.push(task, why),
            _ if !self.order.is_stack() => {}
            (Some(place), _) if place.why == Why::Raised => return false,
            (Some(place), Why::Woken) if place.is_behind() => {
                self.tasks[task].has_left_queue = true;
                self.push(task, why);
            }
            (Some(place), Why::Outside) if place.is_stacked() => self.push(task, Why::Raised),
            _ => {}
        }
        true
    }

    pub fn requeue(&mut self, task: usize, mut why: Why) {
        if why == Why::Forced && self.order.is_stack() {
            let member = &mut self.tasks[task];
            (member.forced_yields, member.may_be_early) = (self.streak + 1, member.has_left_queue);
            if self.streak >= TURN {
                why = Why::Yielded;
            } else {
                self.behind_is_due = self.ready.values().any(Place::is_behind);
            }
        }
        self.push(task, why);
    }

    pub fn set_rank(&mut self, task: usize, rank: i64) {
        self.tasks[task].rank = rank;
        if let Some(place) = self.ready.get_mut(&task) {
            place.has_moved |= place.rank != rank;
            place.rank = rank;
        }
    }

    pub fn abort(&mut self, task: usize) {
        self.stale += usize::from(self.ready.remove(&task).is_some());
    }

    fn push(&mut self, task: usize, why: Why) {
        self.pushes += 1;
        let mut due = u64::MAX;
        if self.order.is_stack() && matches!(why, Why::Yielded | Why::Outside | Why::Raised) {
            // A few more tasks may get behind the stack before the next pass over it raises this one.
            let ahead = self.ready.values().filter(|it| !it.is_stacked()).count() as u64;
            let pass = (self.ready.len() + self.stale) as u64 / 16 + TURN;
            let overtakers = if why == Why::Raised { pass } else { 0 };
            due = self.polls + (ahead + overtakers + 2) * (TURN + 1);
        }
        let place = Place {
            why,
            number: self.pushes,
            turn: self.turns,
            layer: self.layers,
            rank: self.tasks[task].rank,
            has_moved: false,
            may_be_early: self.tasks[task].may_be_early,
            due,
        };
        self.ready.insert(task, place);
        let is_long = self.ready.len() + self.stale > FIFO_LIMIT;
        if self.order == Order::Adaptive && is_long && !self.has_overflowed {
            self.has_overflowed = true;
            ledger::count(|tally| tally.overflows += 1);
        }
    }

    /// Tells why the task was ready.
    pub fn check_poll(&mut self, task: usize) -> Why {
        let (order, place) = (self.order, self.ready.remove(&task));
        let place = place.expect("a task was polled that was not ready");
        if self.allows_any_order {
            return place.why;
        }
        for other in self.ready.values() {
            let is_early = self.must_precede(other, &place);
            assert!(!is_early, "{order:?} ran {place:?} before {other:?}");
            assert!(self.polls <= other.due, "{order:?} starves {other:?}");
        }
        let was_due = std::mem::take(&mut self.behind_is_due);
        let was_passed_over = was_due && place.is_stacked();
        assert!(!was_passed_over, "a forced yield did not serve the queue");
        self.streak = std::mem::take(&mut self.tasks[task].forced_yields);
        self.polls += 1;
        self.turns += 1;
        self.layers += u64::from(place.is_stacked());
        place.why
    }

    fn must_precede(&self, one: &Place, other: &Place) -> bool {
        let is_older = one.number < other.number;
        let are_new = [one, other].map(|it| it.why == Why::Spawned);
        match self.order {
            Order::Ranked if one.rank != other.rank => one.rank < other.rank,
            Order::Ranked => is_older && !one.has_moved,
            Order::Adaptive if !self.has_overflowed => is_older,
            // Started tasks still take turns.
            Order::Adaptive => is_older && are_new == [false; 2],
            _ if one.is_behind() && other.is_behind() => is_older && !other.may_be_early,
            _ if !one.is_stacked() || !other.is_stacked() => false,
            _ if one.layer != other.layer => one.layer > other.layer,
            _ if one.turn != other.turn => false,
            _ if one.why == Why::Forced || other.why == Why::Forced => other.why == Why::Forced,
            Order::DepthFirst => are_new == [true; 2] && is_older,
            Order::Lifo => !is_older,
        }
    }
}
