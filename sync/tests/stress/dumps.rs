//! Checks a dump against the census. It must not be taken in a destructor, when tasks are half gone.

use std::collections::{BTreeMap, BTreeSet};

use fred_executor::diagnostics::{Dump, State, TaskInfo, Wait};
use fred_executor::task::Id;

use crate::census::{Activity, Census, Entry};
use crate::failures::{self, Cause};
use crate::ledger::{self, Serial};
use crate::limits::LimitedLane;
use crate::operations::{MUTEX, ONCE_CELL, RWLOCK, SEMAPHORE};
use crate::world::world;

/// Chooses whether to take a dump, so that one of many tasks, which takes long, is rarer.
pub fn is_affordable() -> bool {
    fastrand::usize(..=world().census.borrow().live) < 20
}

/// `running` is the task that has taken the dump, unless the host has.
pub fn check(dump: &Dump, running: Option<Serial>) {
    ledger::count(|tally| tally.dumps += 1);
    let world = world();
    let census = &*world.census.borrow();
    let tasks = dump.tasks().iter();
    let known = tasks.filter_map(|info| Some((census.serial_of(info.id)?, info)));
    // The main task of a scope outlasts its body.
    let known = Vec::from_iter(known.filter(|&(it, info)| !(info.is_main && census[it].has_ended)));
    let is_held = |label| {
        known
            .iter()
            .any(|&(task, _)| census[task].is(Activity::Holding(label)))
    };
    let check = Check {
        dump,
        census,
        held: [MUTEX, RWLOCK]
            .into_iter()
            .filter(|&label| is_held(label))
            .collect(),
        known,
    };
    check.tasks(running);
    for &(task, info) in &check.known {
        info.waits.iter().for_each(|wait| check.wait(task, wait));
    }
    check.cycles();
    check.full_lanes();
    check.unread_failures();
}

struct Check<'a> {
    dump: &'a Dump,
    census: &'a Census,
    /// The dump's tasks that are in the census.
    known: Vec<(Serial, &'a TaskInfo)>,
    /// The labels of the round's one mutex and one read-write lock, if their holders must be named.
    held: Vec<&'static str>,
}

impl Check<'_> {
    #[track_caller]
    fn require(&self, holds: bool, complaint: &str, about: impl std::fmt::Debug) {
        assert!(holds, "{complaint}: {about:?}\n{}", self.dump);
    }

    fn entry(&self, id: Id) -> Option<&Entry> {
        self.census.serial_of(id).map(|task| &self.census[task])
    }

    fn tasks(&self, running: Option<Serial>) {
        for &(task, info) in &self.known {
            let entry = &self.census[task];
            self.require(!entry.has_ended, "a task has ended", info);
            let is_true = match info.state {
                State::Running => running == Some(task),
                State::NotStarted => !entry.has_started,
                _ => entry.has_started && running != Some(task),
            };
            self.require(is_true, "a state is wrong", (info, entry));
            // Every other wait of a round ends by itself, so something can wake its task.
            let is_beyond_waking = info.state == State::Waiting && info.waits.is_empty();
            let is_true = !is_beyond_waking || entry.is(Activity::WaitingForEver);
            self.require(is_true, "a task can be woken", (info, entry));
            let is_paused = self.census.is_paused(task) && running != Some(task);
            let is_true = info.waits.contains(&Wait::PausedLane) == is_paused;
            self.require(is_true, "a pause is missing or false", (info, entry));
        }
        // The census knows main and remote tasks only once they start, and no handler's task.
        for info in self.dump.tasks() {
            let is_exempt = info.is_main || !info.location.file().ends_with("spawning.rs");
            let is_known = is_exempt || self.entry(info.id).is_some();
            self.require(is_known, "a task was never spawned", info);
        }
        let live = self.census.live;
        self.require(self.known.len() == live, "a task is missing", live);
    }

    fn wait(&self, waiter: Serial, wait: &Wait) {
        let entry = &self.census[waiter];
        let is_doing = |id, activity| self.entry(id).is_some_and(|entry| entry.is(activity));
        let is_true = match *wait {
            Wait::PausedLane => self.census.is_paused(waiter),
            _ if entry.is(Activity::WaitingForEver) => false,
            Wait::Task(id) => self
                .entry(id)
                .is_some_and(|joined| joined.joiner == Some(waiter) && !joined.has_ended),
            Wait::Queue { label, holder, .. } => {
                let holder_is_true = match holder {
                    Some(id) => is_doing(id, Activity::Holding(label)),
                    None => !self.held.contains(&label),
                };
                holder_is_true && may_be_acquiring(entry, label)
            }
            // Only a lost arm leaves its grant unclaimed, and it is dropped with its task.
            Wait::Granted { label, task, .. } => {
                let grantee = task.and_then(|id| self.entry(id));
                let is_unclaimed =
                    |it: &Entry| it.is(Activity::KeepingLostArm) && may_be_acquiring(it, label);
                grantee.is_some_and(is_unclaimed) && may_be_acquiring(entry, label)
            }
            Wait::FullLane => entry.lane.is_some() && !entry.has_started,
            Wait::Timer { .. } | Wait::Foreign => entry.has_started,
            _ => false,
        };
        self.require(is_true, "a wait is false", (wait, entry));
    }

    fn cycles(&self) {
        let mut seen = BTreeSet::new();
        for cycle in self.dump.cycles() {
            self.require(!cycle.is_closed, "every wait of a round ends", cycle);
            let successors = cycle.tasks.iter().cycle().skip(1);
            for (&task, &next) in cycle.tasks.iter().zip(successors) {
                let mut waits = self.dump.task(task).into_iter().flat_map(|it| &it.waits);
                let is_true = waits.any(|wait| blocker(wait) == Some(next));
                self.require(is_true && seen.insert(task), "a cycle is false", cycle);
            }
        }
    }

    fn full_lanes(&self) {
        let mut lanes: BTreeMap<LimitedLane, Vec<_>> = BTreeMap::new();
        for &(task, info) in &self.known {
            if let Some(lane) = self.census[task].lane {
                lanes.entry(lane).or_default().push((task, info));
            }
        }
        let listed = lanes
            .iter()
            .filter(|(lane, tasks)| self.lane(**lane, tasks));
        let is_true = listed.count() == self.dump.full_lanes().len();
        self.require(is_true, "a lane has no limit", self.dump.full_lanes());
    }

    /// Tells whether the dump lists this lane as full.
    fn lane(&self, lane: LimitedLane, tasks: &[(Serial, &TaskInfo)]) -> bool {
        let (limits, number) = (&self.census.limits, tasks[0].1.lane);
        let is_one_lane = number != 0 && tasks.iter().all(|(_, info)| info.lane == number);
        self.require(is_one_lane, "a task is in the wrong lane", tasks);
        let ids = |keep: &dyn Fn(Serial, &TaskInfo) -> bool| -> Vec<Id> {
            let kept = tasks.iter().filter(|&&(task, info)| keep(task, info));
            kept.map(|(_, info)| info.id).collect()
        };
        let mut in_flight = ids(&|task, _| self.census[task].is_in_flight());
        let held_back = ids(&|_, info| info.waits.contains(&Wait::FullLane));
        let listed = self.dump.full_lanes().iter().find(|it| it.number == number);
        if let Some(listed) = listed {
            let is_picked = |task: Serial, info: &TaskInfo| {
                !self.census[task].has_started && listed.in_flight.contains(&info.id)
            };
            if limits.may_have_picked(lane) {
                in_flight.extend(ids(&is_picked));
                in_flight.sort_unstable();
            }
            let is_true = listed.in_flight == in_flight
                && listed.limit == limits.limit(lane)
                && listed.limit <= in_flight.len();
            self.require(is_true, "a full lane is false", (listed, &in_flight));
        }
        let said = listed.map_or(0, |listed| listed.held_back);
        self.require(said == held_back.len(), "a count is wrong", listed);
        if self.census.is_paused(tasks[0].0) {
            self.require(listed.is_none(), "a paused lane is listed as full", listed);
        } else if in_flight.len() >= limits.limit(lane) && !limits.may_have_picked(lane) {
            let forgotten = ids(&|task, info| {
                let record = task.record();
                let may_be_ending = record.may_be_cancelled || record.may_be_failed;
                !self.census[task].has_started && !may_be_ending && !held_back.contains(&info.id)
            });
            self.require(forgotten.is_empty(), "tasks are held back", forgotten);
        }
        listed.is_some()
    }

    fn unread_failures(&self) {
        let mut unread = Vec::from_iter(self.dump.unread_failures());
        for &task in &self.census.joinable {
            let entry = &self.census[task];
            if !entry.has_ended {
                continue;
            }
            let mut message = None;
            if !unread.is_empty() {
                let name = format!("task {} ", entry.id.unwrap());
                let index = unread.iter().position(|it| it.starts_with(&name));
                message = index.map(|index| unread.swap_remove(index));
            }
            // A set that is shutting down drops its handles unseen.
            if task.record().threw && !entry.is_in_set {
                let cause = message.and_then(|message| failures::causes_in(message).next());
                let is_listed = cause == Some(Cause::Panic(task));
                self.require(is_listed, "an unread panic is missing", entry);
            }
        }
        self.require(unread.is_empty(), "no handle has these failures", unread);
    }
}

/// The census follows waits for locks, and not those for channels and the like.
fn may_be_acquiring(entry: &Entry, label: &'static str) -> bool {
    ![MUTEX, RWLOCK, SEMAPHORE, ONCE_CELL].contains(&label) || entry.is(Activity::Acquiring(label))
}

fn blocker(wait: &Wait) -> Option<Id> {
    match *wait {
        Wait::Task(id) => Some(id),
        Wait::Queue { holder, .. } => holder,
        Wait::Granted { task, .. } => task,
        _ => None,
    }
}
