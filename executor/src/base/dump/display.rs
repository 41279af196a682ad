//! A dump in words, of a readable length however many tasks there are.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};
use std::ptr;

use super::{Cycle, Dump, FullLane, State, TaskInfo, Wait};

/// Up to this many tasks are each given a line, in the list or in one cycle.
const LISTED_TASKS: usize = 32;
const LISTED_CAUSES: usize = 8;
const LISTED_GROUPS: usize = 32;
const TASKS_PER_GROUP: usize = 3;
const WAITS_PER_TASK: usize = 4;

/// Writes the first `limit` items, each after `separator`, and then how many more there are.
fn write_some<T>(
    f: &mut Formatter<'_>,
    items: &[T],
    limit: usize,
    separator: &str,
    mut write: impl FnMut(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    for item in items.iter().take(limit) {
        f.write_str(separator)?;
        write(f, item)?;
    }
    match items.len().saturating_sub(limit) {
        0 => Ok(()),
        more => write!(f, "{separator}and {more} more"),
    }
}

fn tasks(count: usize) -> String {
    format!("{count} task{}", if count == 1 { "" } else { "s" })
}

impl Display for Dump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let waiting = self
            .tasks
            .iter()
            .filter(|task| task.state == State::Waiting)
            .count();
        write!(f, "{}, {waiting} waiting", tasks(self.tasks.len()))?;
        write_some(
            f,
            &self.unread_failures,
            LISTED_CAUSES,
            "\n",
            |f, failure| write!(f, "unread in its handle: {failure}"),
        )?;
        write_some(f, &self.full_lanes, LISTED_CAUSES, "\n", |f, lane| {
            lane.fmt(f)
        })?;
        write_some(f, &self.paused_lanes(), LISTED_CAUSES, "\n", |f, lane| {
            write!(
                f,
                "lane {lane} is paused: its tasks run only after `Lane::resume`"
            )
        })?;
        write_some(f, &self.cycles, LISTED_CAUSES, "\n", |f, cycle| {
            CycleIn(self, cycle).fmt(f)
        })?;

        let in_cycles: BTreeSet<_> = self.cycles.iter().flat_map(|cycle| &cycle.tasks).collect();
        let rest: Vec<&TaskInfo> = self
            .tasks
            .iter()
            .filter(|task| !in_cycles.contains(&task.id))
            .collect();
        if !in_cycles.is_empty() && !rest.is_empty() {
            f.write_str("\nthe others:")?;
        }
        if rest.len() <= LISTED_TASKS {
            return write_some(f, &rest, LISTED_TASKS, "\n  ", |f, task| task.fmt(f));
        }
        write_some(
            f,
            &group(rest),
            LISTED_GROUPS,
            "\n  ",
            |f, group| match group[..] {
                [task] => task.fmt(f),
                _ => {
                    write!(f, "{} like these:", tasks(group.len()))?;
                    write_some(f, group, TASKS_PER_GROUP, "\n    ", |f, task| task.fmt(f))
                }
            },
        )
    }
}

/// A cycle, with a line for each of its tasks.
pub(crate) struct CycleIn<'a>(pub &'a Dump, pub &'a Cycle);

impl Display for CycleIn<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(dump, cycle) = self;
        let doubt = if cycle.is_closed {
            ""
        } else {
            ", which another wait may still end"
        };
        write!(f, "a cycle of {}{doubt}:", tasks(cycle.tasks.len()))?;
        write_some(f, &cycle.tasks, LISTED_TASKS, "\n  ", |f, &id| {
            dump.task(id).map_or(Ok(()), |task| task.fmt(f))
        })
    }
}

impl Display for FullLane {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (number, limit, held_back) = (self.number, self.limit, tasks(self.held_back));
        write!(
            f,
            "lane {number} is full: `max_in_flight({limit})` holds back {held_back}, behind"
        )?;
        write_some(f, &self.in_flight, TASKS_PER_GROUP, " ", |f, id| {
            write!(f, "task {id},")
        })?;
        f.write_str(" so raise the limit, or use another lane, if those in flight need one that is held back")
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// Like tasks together, the largest group first.
fn group(tasks: Vec<&TaskInfo>) -> Vec<Vec<&TaskInfo>> {
    let mut groups: HashMap<_, Vec<&TaskInfo>> = HashMap::new();
    // Tasks spawned together are mostly alike, so each run of them is hashed once.
    for run in tasks.chunk_by(|one, next| are_twins(one, next)) {
        let task = run[0];
        let kinds: BTreeSet<&str> = task.waits.iter().map(Wait::kind).collect();
        groups
            .entry((task.location, task.state, kinds))
            .or_default()
            .extend(run);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (Reverse(group.len()), group[0].id));
    groups
}

fn are_twins(one: &TaskInfo, other: &TaskInfo) -> bool {
    let [kinds, other_kinds] = [one, other].map(|task| task.waits.iter().map(Wait::kind));
    ptr::eq(one.location, other.location) && one.state == other.state && kinds.eq(other_kinds)
}

impl Display for TaskInfo {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (role, verb) = if self.is_main {
            ("main task", "started")
        } else {
            ("task", "spawned")
        };
        write!(f, "{role} {}", self.id)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        write!(f, " ({verb} at {}", self.location)?;
        if self.lane != 0 {
            write!(f, ", lane {}", self.lane)?;
        }
        match (self.state, self.waits.split_first()) {
            (State::NotStarted, None) => f.write_str(") has not started"),
            (State::NotStarted, Some((Wait::PausedLane, _))) => {
                f.write_str(") has not started, as its lane is paused")
            }
            (State::Ready, Some(_)) => f.write_str(") is ready, but its lane is paused"),
            (State::NotStarted, _) => f.write_str(") has not started, as its lane is full"),
            (State::Ready, _) => f.write_str(") is ready"),
            (State::Running, _) => f.write_str(") is running"),
            (State::Waiting, None) => f.write_str(") waits, and nothing holds its waker"),
            (State::Waiting, Some((first, others))) => {
                write!(f, ") waits for {first}")?;
                write_some(f, others, WAITS_PER_TASK - 1, ", ", |f, wait| wait.fmt(f))
            }
        }
    }
}

impl Wait {
    fn kind(&self) -> &'static str {
        match self {
            Self::Task(_) => "task",
            Self::Queue { label, .. } | Self::Granted { label, .. } => label,
            Self::BlockingJob => "a blocking job",
            Self::PausedLane => "its lane to be resumed",
            Self::FullLane => "room in its lane",
            Self::Timer { .. } => "a timer",
            Self::Foreign => "something foreign",
        }
    }
}

impl Display for Wait {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind())?;
        match self {
            Self::Task(id) => write!(f, " {id}"),
            Self::Queue {
                number,
                holder: None,
                ..
            } => write!(f, " #{number}"),
            Self::Queue {
                number,
                holder: Some(holder),
                ..
            } => write!(f, " #{number} (held by task {holder})"),
            Self::Timer {
                remaining: Some(remaining),
            } => write!(f, " (due in {remaining:.1?})"),
            Self::Timer { remaining: None } => f.write_str(" (never due)"),
            Self::Granted { number, task, .. } => {
                write!(f, " #{number} (granted to a future that ")?;
                match task {
                    Some(task) => write!(f, "task {task} no longer polls: await it or drop it)"),
                    None => f.write_str("no task here polls: await it or drop it)"),
                }
            }
            Self::BlockingJob | Self::FullLane | Self::PausedLane | Self::Foreign => Ok(()),
        }
    }
}
