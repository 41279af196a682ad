//! The worker pool, through its public API.

mod aborts;
mod blocked;
mod failures;
mod fairness;
mod handles;
mod in_tasks;
mod interrupts;
mod memory;
mod order;
mod pinned;
mod remote_chains;
mod sharing;
mod shutdown;
mod soak;
mod support;
#[cfg(feature = "tracing")]
mod trace;
