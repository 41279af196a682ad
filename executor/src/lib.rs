//! A fast single-threaded async executor, with a scheduling policy for each workload.
//!
//! It brings the FRED model of threads ([`spawn`], [`yield_now`], [`exit`], [`current`]) to
//! futures. Tasks live in a preallocated slab, need not be `Send`, and hand their results to a
//! [`JoinHandle`]. A [`policy`] decides which ready task runs next. Tasks in a [`scope`] may borrow.
//!
//! ```
//! use fred_executor::{run, spawn, yield_now};
//!
//! let total = run(async {
//!     let workers = [1, 2, 3].map(|number| {
//!         spawn(async move {
//!             yield_now().await;
//!             number * 10
//!         })
//!     });
//!     let mut total = 0;
//!     for worker in workers {
//!         total += worker.await.unwrap();
//!     }
//!     total
//! });
//! assert_eq!(total, 60);
//! ```
//!
//! # Panics in tasks
//!
//! A task's panic goes to its handle. If nobody reads it there, it ends the run, so that no
//! failure is lost. A server should choose [`OnPanic::Continue`].
//!
//! # Features
//!
//! `time`, `net`, `blocking`, `signal` and `macros` are on by default; without them this is the
//! bare core. `pool` adds executors on several threads, and `tracing` adds spans and events.
//!
//! # On the web
//!
//! For `wasm32-unknown-unknown`, turn the default features off, choose among `time`, `macros` and
//! `tracing`, and build with wasm-bindgen. Call [`Executor::tick`] or [`Executor::run_for`] in each
//! frame, or await [`Executor::run_until`]. A run that would have to sleep panics there.

#![cfg_attr(docsrs, feature(doc_cfg))]
// The lower layers name no feature, so a build without one leaves some of their code unused.
#![cfg_attr(
    not(all(
        unix,
        feature = "net",
        feature = "pool",
        feature = "signal",
        feature = "time"
    )),
    allow(dead_code, unused_imports)
)]

// Each layer imports only from those above it. CONTRIBUTING.md has the map.
mod base;

mod mailbox;
pub mod policy;
mod raw;

mod wait;

mod scheduler;

pub mod task;

#[cfg(feature = "blocking")]
mod blocking;
pub mod diagnostics;
pub mod interrupt;
#[cfg(feature = "net")]
pub mod net;
#[cfg(all(unix, feature = "signal"))]
pub mod signal;
#[cfg(feature = "time")]
pub mod time;

mod executor;

#[cfg(feature = "pool")]
pub mod pool;
#[cfg(feature = "time")]
pub mod testing;

/// The parts that primitives are built from: those of a [`WaitQueue`], and cheaper ones for two parties.
pub mod wait_queue {
    pub use crate::raw::Paired;
    pub use crate::wait::queue::{Ticket, Wait, Woken};
    pub use crate::wait::slot::WaitSlot;
}

#[cfg(feature = "blocking")]
pub use crate::blocking::spawn_blocking;
pub use base::{OnPanic, RunError, SpawnError};
pub use diagnostics::dump;
pub use executor::{
    Builder, EnterGuard, Executor, LocalSpawner, Spawner, Stats, next_tick, run, scope, set_policy,
    stats, stop,
};
#[cfg(feature = "macros")]
pub use fred_executor_macros::{main, test};
pub use task::lane::Lane;
pub use task::{
    JoinError, JoinHandle, Scope, ScopedJoinHandle, Task, checkpoint, current, exit, spawn,
    try_current, try_spawn, yield_now,
};
pub use wait::WaitQueue;
