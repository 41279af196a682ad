//! The executor's promises, tested through its public API, in a module for each part of it.
//!
//! A case that takes a `PolicyKind` belongs to the conformance suite: `under_every_policy!` runs it
//! under each built-in policy and under a user's.

#[macro_use]
mod support;

mod blocking;
mod diagnostics;
mod interrupt;
#[cfg(unix)]
mod net;
mod scheduling;
#[cfg(unix)]
mod signal;
mod tasks;
mod testing;
mod time;
