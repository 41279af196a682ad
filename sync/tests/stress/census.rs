//! The executor's tasks as the program itself knows them, for dumps and lanes to be checked against.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

use fred_executor::task::Id;

use crate::ledger::Serial;
use crate::limits::{LimitedLane, Limits};
use crate::pausing::{LaneNumber, Pauses};
use crate::ranks::Rank;
use crate::world::try_world;

#[derive(Default)]
pub struct Census {
    /// Indexed by serial number.
    entries: Vec<Entry>,
    serials: BTreeMap<Id, Serial>,
    pub live: usize,
    /// The tasks whose join handles exist.
    pub joinable: BTreeSet<Serial>,
    pub limits: Limits,
    pub pauses: Pauses,
}

#[derive(Debug, Default)]
pub struct Entry {
    /// This is unknown until the task is spawned, and for a main or remote task until it starts.
    pub id: Option<Id>,
    pub has_started: bool,
    pub has_ended: bool,
    pub lane: Option<LimitedLane>,
    /// Its lane, with a limit or without, unless that is the executor's own.
    pub lane_number: Option<LaneNumber>,
    pub rank: Rank,
    /// The task that spawned it, if that one is in the same limited lane.
    parent: Option<Serial>,
    unfinished_children: usize,
    /// The task that polled its handle last, or that owns the set that has its handle.
    pub joiner: Option<Serial>,
    pub is_in_set: bool,
    pub activities: Vec<Activity>,
}

/// What a task may be in the middle of. A lock goes by the label that dumps give it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Acquiring(&'static str),
    /// It has a guard whose holder dumps must name.
    Holding(&'static str),
    KeepingLostArm,
    WaitingForEver,
}

impl Entry {
    pub fn is_in_flight(&self) -> bool {
        self.has_started && !self.has_ended && self.unfinished_children == 0
    }

    pub fn is(&self, activity: Activity) -> bool {
        self.activities.contains(&activity)
    }
}

/// Acts on the census, unless the executor is gone or this is another thread.
pub fn with<R>(act: impl FnOnce(&mut Census) -> R) -> Option<R> {
    try_world().map(|world| act(&mut world.census.borrow_mut()))
}

impl Census {
    pub fn serial_of(&self, id: Id) -> Option<Serial> {
        self.serials.get(&id).copied()
    }

    pub fn is_paused(&self, task: Serial) -> bool {
        let lane = self[task].lane_number;
        lane.is_some_and(|lane| self.pauses.is_paused(lane))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = Serial> {
        let tasks = self.serials.values().copied();
        tasks.filter(|&task| !self[task].has_ended)
    }

    pub fn note_spawn(
        &mut self,
        task: Serial,
        id: Id,
        lane: Option<LimitedLane>,
        spawner: Option<Serial>,
    ) {
        let parent = spawner.filter(|&spawner| lane.is_some() && self[spawner].lane == lane);
        if let Some(parent) = parent {
            self.change(parent, |parent| parent.unfinished_children += 1);
        }
        let entry = &mut self[task];
        (entry.id, entry.lane, entry.parent) = (Some(id), lane, parent);
        self.serials.insert(id, task);
        self.live += 1;
    }

    pub fn note_start(&mut self, task: Serial, id: Id) {
        if self[task].id.is_none() {
            self.note_spawn(task, id, None, None);
        }
        assert_eq!(self[task].id, Some(id));
        if let Some(lane) = self[task].lane {
            self.limits.check_start(lane);
        }
        self.change(task, |task| task.has_started = true);
    }

    /// Tells whether the executor ever had the task.
    pub fn note_end(&mut self, task: Serial) -> bool {
        if self[task].id.is_none() {
            return false;
        }
        self.live -= 1;
        // The parent goes first, so that the lane never seems to have room that it has not.
        if let Some(parent) = self[task].parent {
            self.change(parent, |parent| parent.unfinished_children -= 1);
        }
        self.change(task, |task| task.has_ended = true);
        true
    }

    fn change(&mut self, task: Serial, change: impl FnOnce(&mut Entry)) {
        let entry = &mut self[task];
        let was_in_flight = entry.is_in_flight();
        change(entry);
        let difference = isize::from(entry.is_in_flight()) - isize::from(was_in_flight);
        if let Some(lane) = entry.lane {
            self.limits.add_in_flight(lane, difference);
        }
    }
}

impl Index<Serial> for Census {
    type Output = Entry;

    fn index(&self, task: Serial) -> &Entry {
        static UNKNOWN: LazyLock<Entry> = LazyLock::new(Entry::default);
        self.entries.get(task.index()).unwrap_or(&UNKNOWN)
    }
}

impl IndexMut<Serial> for Census {
    fn index_mut(&mut self, task: Serial) -> &mut Entry {
        if self.entries.len() <= task.index() {
            self.entries.resize_with(task.index() + 1, Entry::default);
        }
        &mut self.entries[task.index()]
    }
}

/// Keeps an activity on a task's entry until it is dropped.
pub struct Doing(Serial, Activity);

impl Doing {
    pub fn new(task: Serial, activity: Activity) -> Self {
        with(|census| census[task].activities.push(activity));
        Self(task, activity)
    }
}

impl Drop for Doing {
    fn drop(&mut self) {
        with(|census| {
            let activities = &mut census[self.0].activities;
            let index = activities.iter().position(|&it| it == self.1).unwrap();
            activities.swap_remove(index);
        });
    }
}

/// Lives as long as a task's join handle does.
pub struct Joinable(Serial);

impl Joinable {
    pub fn new(task: Serial) -> Self {
        with(|census| census.joinable.insert(task));
        Self(task)
    }
}

impl Drop for Joinable {
    fn drop(&mut self) {
        with(|census| {
            census.joinable.remove(&self.0);
            census[self.0].joiner = None;
        });
    }
}
