//! An executor's counters.

use crate::scheduler::{Core, context};

/// What an executor has done so far. The future of `run` or `block_on` counts only in `polls`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Tasks that have been spawned and have not finished.
    pub live: usize,
    /// The most that `live` has been.
    pub peak_live: usize,
    /// Tasks spawned in all.
    pub spawned: u64,
    /// Polls in all.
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

/// The counters of the current executor.
///
/// # Panics
/// Outside an executor.
#[track_caller]
pub fn stats() -> Stats {
    Stats::of(&context::expect("stats"))
}
