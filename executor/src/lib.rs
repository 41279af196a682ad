//! A fast single-threaded async executor, with a scheduling policy for each workload.
//!
//! It brings the FRED model of threads ([`spawn`], [`yield_now`], [`exit`], [`current`]) to
//! futures. Tasks live in a preallocated slab, need not be `Send`, and hand their results to a
//! [`JoinHandle`]. A [`policy`] decides which ready task runs next.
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

#![cfg_attr(docsrs, feature(doc_cfg))]

mod backlog;
#[cfg(feature = "blocking")]
mod blocking;
mod builder;
pub mod diagnostics;
mod dump;
mod enter;
mod error;
mod executor;
mod flags;
mod host;
pub mod interrupt;
mod join_error;
mod key;
mod lane;
mod local_spawner;
mod mailbox;
#[cfg(feature = "net")]
pub mod net;
mod poison;
pub mod policy;
#[cfg(feature = "pool")]
pub mod pool;
mod raw;
mod scheduler;
#[cfg(all(unix, feature = "signal"))]
pub mod signal;
mod spawner;
mod stats;
mod table;
pub mod task;
#[cfg(feature = "time")]
pub mod testing;
#[cfg(feature = "time")]
pub mod time;
mod trim;

/// The parts of a [`WaitQueue`] that primitives are built from.
pub mod wait_queue {
    pub use crate::scheduler::wait_queue::{Ticket, Wait, Woken};
}

#[cfg(feature = "blocking")]
pub use crate::blocking::spawn_blocking;
pub use builder::Builder;
pub use diagnostics::dump;
pub use enter::EnterGuard;
pub use error::{RunError, SpawnError};
pub use executor::{Executor, run, set_policy, stop};
#[cfg(feature = "macros")]
pub use fred_executor_macros::{main, test};
pub use host::next_tick;
pub use lane::Lane;
pub use local_spawner::LocalSpawner;
pub use scheduler::OnPanic;
pub use scheduler::wait_queue::WaitQueue;
pub use spawner::Spawner;
pub use stats::{Stats, stats};
pub use task::{
    JoinError, JoinHandle, Task, checkpoint, current, exit, spawn, try_current, try_spawn,
    yield_now,
};
