//! A lane's `max_in_flight`: no task starts while too many wait on timers, sockets or jobs.
//!
//! Started tasks must get past the tasks that are held back, so they have a queue of their own,
//! and the lane's policy orders only those that have not started.

use std::cell::Cell;
use std::num::NonZeroUsize;

use super::Core;
use super::turn::{self, Events};
use crate::flags::Flags;
use crate::raw::{TaskQueue, TaskRef};

pub(crate) struct Gate {
    limit: NonZeroUsize,
    in_flight: Cell<usize>,
    pub(super) resumed: TaskQueue,
    /// Whether the next task is a new one, if the gate is open. This keeps new tasks from starving.
    pub(super) start_is_due: Cell<bool>,
}

impl Gate {
    pub fn new(limit: NonZeroUsize) -> Self {
        Self {
            limit,
            in_flight: Cell::new(0),
            resumed: TaskQueue::default(),
            start_is_due: Cell::new(false),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.in_flight.get() < self.limit.get()
    }

    /// The lane's next task. `start` gives the policy's.
    pub(super) fn pop(&self, start: impl Fn() -> Option<TaskRef>) -> Option<TaskRef> {
        let start = || self.is_open().then(&start).flatten();
        let due = self.start_is_due.take().then(start).flatten();
        due.or_else(|| self.resumed.pop_front()).or_else(start)
    }
}

impl Core {
    /// Runs `poll`, the poll of a task behind a gate, and counts the task if it ends in flight.
    pub(super) fn poll_gated(&self, gate: &Gate, task: TaskRef, poll: impl FnOnce(TaskRef)) {
        self.land(&task);
        poll(task.clone());
        let events = turn::events();
        gate.start_is_due
            .update(|due| due || events.contains(Events::WOKEN));
        if events.contains(Events::IN_FLIGHT) && !task.flags.any(Flags::DONE) {
            task.flags.insert(Flags::IN_FLIGHT);
            gate.in_flight.update(|count| count + 1);
        }
    }

    /// Counts a new task as in flight from now, as others will be picked before its poll.
    pub(super) fn count_ahead(&self, task: &TaskRef) {
        if !task.flags.any(Flags::STARTED | Flags::DONE)
            && let Some(gate) = self.lane(task.lane()).gate.get()
        {
            task.flags.insert(Flags::IN_FLIGHT);
            gate.in_flight.update(|count| count + 1);
        }
    }

    /// Stops counting a task as in flight.
    pub(super) fn land(&self, task: &TaskRef) {
        if !task.flags.any(Flags::IN_FLIGHT) {
            return;
        }
        task.flags.remove(Flags::IN_FLIGHT);
        let lane = self.lane(task.lane());
        if let Some(gate) = lane.gate.get() {
            gate.in_flight.update(|count| count - 1);
        }
        self.join_rotation(lane);
    }
}
