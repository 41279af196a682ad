//! The worker pool, through its public API.

mod handles;
mod in_tasks;
mod order;
mod pinned;
mod remote_chains;
mod sharing;
mod shutdown;
mod soak;
mod support;
#[cfg(feature = "tracing")]
mod trace;
