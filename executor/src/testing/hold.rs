//! Keeping the virtual clock still while a thread works.

use std::fmt;

use crate::mailbox::KeepAlive;
use crate::scheduler::hooks::OwnedHooks;

/// Keeps the current executor's virtual clock from jumping, until the guard is dropped.
///
/// The executor cannot see other threads. Without a hold, a timeout around their work would fire
/// at once. Blocking jobs take a hold by themselves.
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// use fred_executor::time::{Clock, Duration, timeout};
/// use fred_executor::{Executor, testing};
///
/// Executor::builder().clock(Clock::Virtual).build().run(async {
///     let (sender, answer) = futures::channel::oneshot::channel();
///     let hold = testing::hold_clock();
///     std::thread::spawn(move || {
///         sender.send(42).unwrap();
///         drop(hold);
///     });
///     assert_eq!(timeout(Duration::from_nanos(1), answer).await, Ok(Ok(42)));
/// });
/// ```
#[track_caller]
pub fn hold_clock() -> ClockHold {
    let executor = OwnedHooks::current("hold_clock");
    let hooks = executor.get();
    ClockHold {
        _keep_alive: hooks.hold_clock(),
    }
}

/// The guard that [`hold_clock`] returns. The clock may jump again once it and its clones are
/// dropped.
///
/// It is `Send`.
#[derive(Clone)]
#[must_use = "the clock is held only until this guard is dropped"]
pub struct ClockHold {
    _keep_alive: KeepAlive,
}

impl fmt::Debug for ClockHold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClockHold")
    }
}
