//! The errors of tasks, runs and spawns, and the rule for failures that nobody reads.

pub(super) mod failures;
pub(super) mod join;
pub(super) mod repeats;
pub(super) mod run;
pub(super) mod spawn;
