//! The rank that each task must have, as it is given, inherited and changed.

use fred_executor::{Task, try_current};

use crate::census::{self, Entry};
use crate::world::{any_of, world};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rank {
    Known(i64),
    /// A change that goes by mail arrives at a moment that cannot be seen.
    Unknown,
}

impl Default for Rank {
    fn default() -> Self {
        Self::Known(0)
    }
}

impl Rank {
    /// A task that has ended has no rank for its destructors' tasks to count on. Nor has a main task
    /// whose run has ended early, as its future is dropped with no task current.
    pub fn inherited_from(parent: &Entry) -> Self {
        match parent.has_ended || try_current().is_none() {
            true => Self::Unknown,
            false => parent.rank,
        }
    }

    pub fn check(self, task: &Task) {
        if let Self::Known(rank) = self {
            assert_eq!(task.rank(), Some(rank), "a task has the wrong rank");
        }
    }
}

/// There are few, so that tasks often have the same.
pub fn random() -> i64 {
    any_of([i64::MIN, -1, 0, 0, 1, 2, 1 << 32, i64::MAX])
}

pub fn change(task: &Task) {
    if !world().plan.uses_ranks {
        return;
    }
    let rank = random();
    // A task shows its rank only while its executor is current.
    match task.rank() {
        Some(_) => note(task, Rank::Known(rank)),
        None => note_change_by_mail(task),
    }
    task.set_rank(rank);
}

pub fn note_change_by_mail(task: &Task) {
    note(task, Rank::Unknown);
}

fn note(task: &Task, rank: Rank) {
    census::with(|census| {
        if let Some(task) = census.serial_of(task.id())
            && census[task].rank != Rank::Unknown
        {
            census[task].rank = rank;
        }
    });
}
