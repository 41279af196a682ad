//! A fast single-threaded async executor, with a scheduling policy for each workload.
//!
//! An executor runs futures as *tasks*, many on one thread. [`run`] starts an executor, [`spawn`]
//! adds a task, and the task's [`JoinHandle`] gives its result. Tasks need not be `Send`, and those
//! in a [`scope`] may borrow. A [`policy`] decides which ready task runs next.
//!
//! The design brings the FRED model of threads to futures: the four calls [`spawn`], [`yield_now`],
//! [`exit`] and [`current`], on tasks that live in a slab, a store whose places are allocated ahead
//! and reused. Locks and channels are in the crate `fred-sync`, and HTTP is in `fred-hyper`.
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
//! # Words used in these pages
//!
//! | Word | Meaning |
//! |---|---|
//! | poll | One call of a task's future. The task runs until it finishes or has to wait. |
//! | ready | Able to go on as soon as it is polled. |
//! | wake, waker | To make a waiting task ready, and the value with which that is done. |
//! | yield | To give up the thread while staying ready. |
//! | run | One call that polls tasks, such as [`run`], [`Executor::block_on`] or [`Executor::tick`]. |
//! | main task | The future that was given to `run` or `block_on`, or the body of a scope. |
//! | current executor | The one that is running the calling code, or that [`Executor::enter`] has chosen. |
//! | abort | To cancel a task, by having the executor drop its future. |
//! | cancel safe | Of a future: nothing is lost if you drop it unfinished and try again. |
//! | [lane](Lane) | A queue of ready tasks with a policy of its own. |
//! | [budget](task::coop) | How many operations that need no wait a task may do before it is made to yield. |
//! | [quantum](Builder::quantum) | How long a task runs before a [`checkpoint`] makes it yield. |
//! | [dump](dump()) | A list of every task and what it waits for. |
//! | host | A program with a loop of its own, which runs the executor a little at a time. |
//!
//! # Panics in tasks
//!
//! A task's panic goes to its handle. If nobody reads it there, it ends the run, so that no
//! failure is lost. A server should choose [`OnPanic::Continue`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `time` | on | timers and clocks in `time`, and the module `testing` |
//! | `net` | on | TCP, UDP and Unix sockets in `net`; it turns on `blocking` |
//! | `blocking` | on | `spawn_blocking`, for calls that would block the thread |
//! | `signal` | on | Ctrl-C and other Unix signals, in `signal` |
//! | `macros` | on | the attributes `main` and `test` |
//! | `pool` | off | a group of threads that share out tasks, in `pool` |
//! | `io-uring` | off | TCP streams on Linux's io_uring, chosen with `Builder::driver`; it turns on `net` |
//! | `tracing` | off | spans and events for the crate `tracing` |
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

/// Parts for building your own locks and channels.
///
/// [`WaitQueue`] is a fair queue for any number of waiting tasks, and this module has the types
/// that its methods use. Where there are only two parties, [`WaitSlot`](wait_queue::WaitSlot) and
/// [`Paired`](wait_queue::Paired) are cheaper.
///
/// ```
/// use std::task::Waker;
/// use fred_executor::{WaitQueue, wait_queue::Woken};
///
/// // Each waiter carries the number of permits that it wants.
/// let queue = WaitQueue::<usize>::labelled("permits");
/// let mut ticket = queue.enqueue(3, Waker::noop());
/// assert!(!queue.wake_front_if(|wanted| *wanted <= 2));
/// assert!(queue.wake_front_if(|wanted| *wanted <= 5));
///
/// // A waiter that gives up learns what it had been granted, so that it can pass that on.
/// assert_eq!(queue.cancel(&mut ticket), Some((3, Some(Woken::Alone))));
/// ```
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
