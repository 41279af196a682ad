//! An executor's counters.

use crate::scheduler::{Core, context};

/// An executor's counts of tasks and polls, from [`stats`] or
/// [`Executor::stats`](crate::Executor::stats).
///
/// The main task counts only in `polls`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Tasks that have been spawned and have not finished.
    pub live: usize,
    /// The most tasks that have been alive at once.
    pub peak_live: usize,
    /// How many tasks have been spawned in all.
    pub spawned: u64,
    /// How many polls there have been in all.
    pub polls: u64,
}

impl Stats {
    pub(super) fn of(core: &Core) -> Self {
        Self {
            live: core.counts().live(),
            peak_live: core.counts().peak(),
            spawned: core.counts().spawned(),
            polls: core.hooks().polls(),
        }
    }
}

/// Returns the current executor's counts of tasks and polls.
///
/// # Panics
/// Outside an executor.
#[track_caller]
pub fn stats() -> Stats {
    Stats::of(&context::expect("stats"))
}
