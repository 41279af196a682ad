//! A group of threads that share out `Send` tasks, for work that needs more than one core.
//!
//! The group is a [`Pool`], and each of its threads is a *worker*.
//!
//! ```
//! use fred_executor::policy::Lifo;
//! use fred_executor::pool::{self, Pool};
//!
//! fn fib(n: u64) -> pool::JoinHandle<u64> {
//!     pool::spawn(async move {
//!         if n < 2 {
//!             return n;
//!         }
//!         let (a, b) = (fib(n - 1), fib(n - 2));
//!         a.await.unwrap() + b.await.unwrap()
//!     })
//! }
//!
//! let pool = Pool::builder().workers(4).policy(Lifo).build()?;
//! let (answer, report) = pool.run(async { fib(15).await.unwrap() });
//! assert_eq!((answer, report.finished, report.cancelled), (610, 1973, 0));
//! # std::io::Result::Ok(())
//! ```
//!
//! Each worker runs an [`Executor`](crate::Executor) of its own, so a pool task may use
//! [`yield_now`](crate::yield_now), [`exit`](crate::exit), [`current`](crate::current),
//! [`checkpoint`](crate::checkpoint), task-locals and timers. [`stop`](crate::stop) ends the whole
//! pool. A pool task may use sockets, which are `Send`. The locks and channels of fred-sync are
//! not: use them in a *pinned* task, which [`spawn_pinned`] starts and which stays on one worker.
//! The plain [`spawn`](crate::spawn) starts a task that stays on the worker that it was called on.
//!
//! # Which task runs next
//!
//! A free worker takes the highest priority that has a ready task on any worker. Priorities are
//! strict, so low ones wait. Within one, each worker follows the pool's [`Order`] among the tasks
//! that it holds, and takes the oldest of another's when it has none. So a task may resume on
//! another worker after any await. Pinned tasks alternate with pool tasks, whatever the priorities.
//!
//! A worker that is blocked in a task holds up its pinned tasks and the timers that were last polled
//! on it. The others take over its ready pool tasks.
//!
//! A worker that runs out of tasks looks for more for some tens of microseconds, and then sleeps in
//! the OS.
//!
//! With the `tracing` feature, the target `fred_executor::pool` has `DEBUG` events for a worker's
//! start and stop, and a `TRACE` event for each poll, which names the worker and the task.
//!
//! # What a worker's executor sees
//!
//! [`dump`](crate::dump()), [`stats`](crate::stats()) and [interrupts](crate::interrupt) belong to
//! the executor of the worker that they are used on. It knows the tasks that stay on that worker,
//! but a dump shows the tasks of [`pool::spawn`](spawn) only as its one main task. A pool reports
//! no deadlocks.
//!
//! An interrupt's handler is told which pool task it interrupted on its worker, and may fail it. A
//! task's [masks](crate::interrupt::mask()) move with it between workers, and any
//! [`Interrupter`](crate::interrupt::Interrupter) can fail any pool task.
//!
//! # Shutdown
//!
//! A pool shuts down when its main task ends, when it is dropped, and on an unobserved panic. Each
//! worker first finishes the poll that it is in. Only then are the remaining tasks dropped, so none
//! sees another's cancellation. A task spawned from then on is cancelled without being polled.
//! Last, the workers wait for their blocking jobs. [`Builder::shutdown_timeout`] bounds both waits.
//!
//! Of several failures, one is returned with the [`others`](crate::RunError::others) attached. Those
//! that no call is left to return are printed to standard error.

// A file imports only from those before it in this order:
//
//   idle, sweep, queues, queues::local   the ready tasks, and the workers that wait for them
//   shutdown, shared, task               what all threads share
//   current, worker                      one worker
//   harness, driver, thread              running tasks
//   abort, join_handle, spawner, spawn, pinned, owner, builder   the public types
//
// Nothing outside imports the pool. It is reached through `task::guest::Runner` and an `EventSource`.

mod abort;
mod builder;
mod current;
mod driver;
mod harness;
mod idle;
mod join_handle;
#[cfg(all(test, fred_loom))]
mod loom_tests;
mod owner;
mod pinned;
mod queues;
mod shared;
mod shutdown;
mod spawn;
mod spawner;
mod sweep;
mod task;
mod thread;
mod worker;

pub use abort::AbortHandle;
pub use builder::{Builder, Order};
pub use join_handle::JoinHandle;
pub use owner::{Pool, Report, Running};
pub use pinned::spawn_pinned;
pub use spawn::{TaskBuilder, spawn};
pub use spawner::Spawner;
pub use worker::current_worker;
