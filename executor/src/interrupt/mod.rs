//! Interrupts: calls of your handler ahead of all ready tasks, on Ctrl-C, an alarm or a task's
//! failure.
//!
//! There are five causes, called *signals*, each with a handler that you can replace. To *raise* a
//! signal is to ask for its handler to be called. The executor *delivers* it, by making that call,
//! at the next *safe point*: between two polls, or at a [`checkpoint`](crate::checkpoint). A signal
//! that is raised several times before then is delivered once, except that each error is delivered
//! separately.
//!
//! | [`Signal`] | Raised by | Its standard handler |
//! |---|---|---|
//! | `Error` | an unobserved panic, or [`fail`] | does what [`OnPanic`](crate::OnPanic) says |
//! | `Alarm` | `set_alarm` | resumes |
//! | `Break` | Ctrl-C, once a Break handler is set | stops the run |
//! | `Poll` | every so many safe points, and while idle, once a Poll handler is set | resumes |
//! | `User` | only [`raise`] or an [`Interrupter`], which can raise the others too | does nothing |
//!
//! A handler runs *protected*: no signal is delivered until it returns. It learns which task was
//! interrupted, and answers with an [`Action`]. The User handler is the exception: it is async and
//! runs as an ordinary task, so a protected handler starts long work by raising User.
//!
//! ```
//! use fred_executor::interrupt::{self, Action, Signal};
//! use fred_executor::{checkpoint, run, spawn};
//!
//! run(async {
//!     interrupt::set_granularity(1000);
//!     interrupt::set_handler(Signal::Poll, |_| Action::fail("this takes too long"));
//!     let endless = spawn(async {
//!         loop {
//!             checkpoint().await;
//!         }
//!     });
//!     assert!(endless.await.unwrap_err().is_failed());
//! });
//! ```
//!
//! The free functions act on the current executor, and panic if there is none. A host calls them
//! while it holds [`Executor::enter`](crate::Executor::enter).

#[cfg(feature = "time")]
mod alarm;
mod controller;
#[cfg(all(unix, feature = "signal"))]
mod ctrl_c;
mod handler;
mod inspector;
mod interrupter;
mod mask;
mod pending;
mod signal;

use std::panic::Location;

#[cfg(feature = "time")]
pub use alarm::{Alarm, set_alarm};
pub use handler::{Action, Interrupt, remove_handler, set_handler, set_user_handler, standard};
pub use inspector::{inspector, inspector_on};
pub use interrupter::Interrupter;
pub use mask::{Mask, mask};
pub use signal::Signal;

use crate::base::FailReason;
use crate::scheduler::hooks::OwnedHooks;
use crate::task::exit::{self, Never};
use controller::Controller;

/// Any error that a task can be failed with. A string converts to one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Raises `signal`, so that the current executor calls its handler at the next [safe point](self).
///
/// # Panics
/// Outside an executor.
#[track_caller]
pub fn raise(signal: Signal) {
    let executor = OwnedHooks::current("interrupt::raise");
    let hooks = executor.get();
    Controller::of(hooks).raise(hooks, signal, Location::caller());
}

/// Ends the current task with `error`, from any call depth, and raises [`Signal::Error`].
///
/// As with [`exit`](crate::exit()), the code after the await never runs.
///
/// The task's handle gets a [`JoinError`](crate::JoinError) that
/// [`is_failed`](crate::JoinError::is_failed). By default the run ends too.
///
/// # Panics
/// If it is polled outside a task.
///
/// # Example
/// ```
/// use fred_executor::{Executor, RunError, interrupt};
///
/// let executor = Executor::new();
/// executor.spawn(async { interrupt::fail("no such level").await });
/// let Err(RunError::Failed(error)) = executor.run_all() else { panic!() };
/// assert!(error.to_string().ends_with("failed: no such level"));
/// ```
#[track_caller]
pub fn fail(error: impl Into<BoxError>) -> impl Future<Output = Never> + Send {
    let reason = FailReason::new(error.into());
    exit::fail(move || {
        let identity = crate::task::current().identity();
        let error = reason.clone().into_error(identity);
        OwnedHooks::current("interrupt::fail")
            .get()
            .report_unread(error);
        reason.raised()
    })
}

/// Sets how many [safe points](self) pass between two raises of [`Signal::Poll`].
///
/// It returns the old number, which is 1,000 at first.
///
/// # Panics
/// Outside an executor, or if `safe_points` is zero.
#[track_caller]
pub fn set_granularity(safe_points: u32) -> u32 {
    assert!(
        safe_points > 0,
        "the granularity is one at least: to turn Poll off, call `remove_handler`"
    );
    let executor = OwnedHooks::current("interrupt::set_granularity");
    let hooks = executor.get();
    Controller::of(hooks).set_granularity(hooks, safe_points)
}

/// Sets how often [`Signal::Poll`] is raised while the executor is idle, in real time.
///
/// `Duration::MAX` means never. It returns the old interval, which is 50 ms at first.
///
/// # Panics
/// Outside an executor, or if `interval` is zero.
#[track_caller]
pub fn set_idle_interval(interval: std::time::Duration) -> std::time::Duration {
    assert!(
        !interval.is_zero(),
        "an idle interval of zero would spin: allow a millisecond or more"
    );
    Controller::of(OwnedHooks::current("interrupt::set_idle_interval").get())
        .idle_interval
        .replace(interval)
}
