//! Finding out why a program is stuck.
//!
//! | If the program | Use |
//! |---|---|
//! | waits, and nothing can ever wake it | nothing: the run ends with [`RunError::Deadlock`](crate::RunError::Deadlock) |
//! | waits, while a timer, a socket or another thread keeps it alive | the [`watchdog`](crate::Builder::watchdog), [`dump`], or the [`inspector`](crate::interrupt::inspector) on Ctrl-C |
//! | is busy inside one poll | the [`watchdog`](crate::Builder::watchdog) |
//!
//! A *dump* is a list of every task and what it waits for. The report of a deadlock has one:
//!
//! ```
//! use fred_executor::{Executor, RunError, task};
//!
//! let executor = Executor::new();
//! task::Builder::new().name("stuck").spawn_on(std::future::pending::<()>(), &executor);
//!
//! let Err(RunError::Deadlock(dump)) = executor.run_all() else { panic!() };
//! assert_eq!(dump.tasks()[0].name.as_deref(), Some("stuck"));
//! ```
//!
//! # When a deadlock is reported
//!
//! A deadlock is reported only when it is certain. No task is ready, and none of these is left:
//!
//! - an unfinished task whose waker was ever cloned, as other crates' channels and
//!   `FuturesUnordered` do;
//! - a timer on the real clock, or one that the virtual clock can reach;
//! - a socket that is waited on, a signal listener or a blocking job;
//! - a [`Spawner`](crate::Spawner), an [`Interrupter`](crate::interrupt::Interrupter), or the
//!   [`AbortHandle`](crate::task::AbortHandle) of an unfinished task, even one that a stuck task holds;
//! - a handler for the [interrupts](crate::interrupt) Break or Poll, or an alarm.
//!
//! Otherwise the executor keeps waiting, and looks again when another thread drops one of those
//! handles. Meanwhile [`dump`] and the watchdog still name any cycle.

mod scan;
mod stall;
mod watchdog;

pub use crate::base::{Cycle, Dump, FullLane, State, TaskInfo, Wait};
use crate::scheduler::hooks::OwnedHooks;
pub use stall::{Cause, Stall};
pub(crate) use watchdog::WatchdogSettings;

/// Lists the current executor's unfinished tasks, and what each waits for.
///
/// It works in release builds, and costs nothing until it is called.
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// use fred_executor::diagnostics::Wait;
/// use fred_executor::{dump, run, spawn, yield_now};
///
/// run(async {
///     let child = spawn(std::future::pending::<()>());
///     let child_id = child.id();
///     let parent = spawn(child);
///     yield_now().await;
///     assert_eq!(dump().task(parent.id()).unwrap().waits, [Wait::Task(child_id)]);
/// });
/// ```
#[track_caller]
pub fn dump() -> Dump {
    OwnedHooks::current("dump").get().dump()
}
