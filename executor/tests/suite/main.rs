//! The executor's promises, tested through its public API.
//!
//! A case that takes an `Order` belongs to the conformance suite: `under_every_policy!` runs it
//! under each built-in policy and under a user's.

#[macro_use]
mod support;

mod abort;
mod auto_traits;
mod classic;
mod exit;
mod join;
mod misuse;
mod model;
mod order;
mod panics;
mod run;
mod shutdown;
mod spawn;
mod trees;
mod wait_queue;
mod wakeups;

#[cfg(feature = "macros")]
mod attributes;
mod budget;
mod checkpoint;
mod host_loop;
mod join_set;
mod lanes;
mod spawner;
mod task_local;
mod user_policy;
