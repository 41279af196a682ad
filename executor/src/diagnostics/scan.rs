//! The watchdog's search for waits that last: it compares one dump with the one before.

use std::collections::HashMap;
use std::time::Duration;

use super::{Cause, Stall};
use crate::base::platform::Instant;
use crate::base::{CycleIn, Dump, FullLane, Id, Identity, State, Wait};
use crate::scheduler::hooks::Hooks;
use crate::wait::QueueId;

/// Scans take at most one part in this many of the executor's time.
const TIME_SHARE: u32 = 20;
const MIN_INTERVAL: Duration = Duration::from_millis(1);

pub(super) struct Scanner {
    interval: Duration,
    /// `None` if the interval is endless.
    due_at: Option<Instant>,
    /// The executor's count of polls at the last scan.
    polls: u64,
    /// The tasks of each cycle and lane that the last scan found, and when they were first seen.
    /// The time is taken out when they are reported.
    suspects: HashMap<Vec<Id>, Option<Instant>>,
}

impl Scanner {
    pub fn new(threshold: Duration) -> Self {
        let interval = threshold.max(MIN_INTERVAL);
        Self {
            interval,
            due_at: Instant::now().checked_add(interval),
            polls: 0,
            suspects: HashMap::new(),
        }
    }

    /// When the next scan is due, unless it could find nothing new.
    pub fn due_at(&self, hooks: Hooks<'_>) -> Option<Instant> {
        let may_find = hooks.polls() != self.polls || self.suspects.values().any(Option::is_some);
        self.due_at.filter(|_| may_find)
    }

    /// The stalls that the last scan saw too, and that have not been reported.
    pub fn scan(&mut self, hooks: Hooks<'_>, now: Instant) -> Vec<Stall> {
        let dump = hooks.dump();
        let cycles = dump.cycles().iter();
        let cycles = cycles.map(|cycle| (&cycle.tasks, Cause::Cycle(cycle.clone())));
        let lanes = dump.full_lanes().iter();
        let lanes = lanes
            .filter(|lane| may_be_stuck(hooks, &dump, lane))
            .map(|lane| (&lane.in_flight, Cause::FullLane(lane.clone())));

        let (earlier, mut stalls) = (std::mem::take(&mut self.suspects), Vec::new());
        for (tasks, cause) in cycles.chain(lanes) {
            let seen = earlier.get(tasks);
            if let Some(Some(since)) = seen {
                stalls.extend(stall(&dump, tasks[0], cause, now - *since));
            }
            self.suspects
                .insert(tasks.clone(), seen.is_none().then_some(now));
        }
        self.polls = hooks.polls();
        self.due_at = now.checked_add(self.interval.max(now.elapsed() * TIME_SHARE));
        stalls
    }
}

/// A lane is only slow if one of its tasks waits for nothing but timers, sockets and blocking jobs.
fn may_be_stuck(hooks: Hooks<'_>, dump: &Dump, lane: &FullLane) -> bool {
    let external_queues = hooks.external_queues();
    let is_external = |wait: &Wait| match *wait {
        Wait::Timer { .. } | Wait::BlockingJob => true,
        Wait::Queue { number, .. } => external_queues.contains(&QueueId(number)),
        _ => false,
    };
    let mut tasks = lane.in_flight.iter().filter_map(|&id| dump.task(id));
    !tasks.any(|task| {
        task.state == State::Waiting && !task.waits.is_empty() && task.waits.iter().all(is_external)
    })
}

fn stall(dump: &Dump, first: Id, cause: Cause, duration: Duration) -> Option<Stall> {
    let task = dump.task(first)?;
    Some(Stall {
        identity: Identity {
            id: task.id,
            name: task.name.clone(),
            location: task.location,
        },
        duration,
        details: match &cause {
            Cause::Cycle(cycle) => CycleIn(dump, cycle).to_string(),
            Cause::FullLane(lane) => format!("{lane}\n  {task}"),
            Cause::LongPoll => String::new(),
        },
        cause,
    })
}
