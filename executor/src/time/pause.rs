//! Stopping and moving the clock from inside a task, as tokio's tests do.

use std::time::Duration;

use super::{Clock, Timers};
use crate::scheduler::hooks::OwnedHooks;
use crate::task::{guest, yield_now};

/// Stops the current executor's clock, so that a test need not wait for its timers.
///
/// The clock is [virtual](Clock::Virtual) from then on: it moves by [`advance`], and jumps to the
/// next timer whenever all tasks wait. So no timeout ends a task that never waits.
///
/// # Panics
/// Outside an executor; if the clock is virtual or manual already; and on a pool's worker.
///
/// # Example
/// ```
/// use fred_executor::time::{self, Duration, Instant, sleep};
///
/// fred_executor::run(async {
///     time::pause();
///     let (start, minute) = (Instant::now(), Duration::from_secs(60));
///     time::advance(minute).await;
///     sleep(minute).await;
///     assert_eq!(start.elapsed(), 2 * minute);
///     time::resume();
/// });
/// ```
#[track_caller]
pub fn pause() {
    assert!(
        guest::running().is_none(),
        "a pool's tasks move between workers, which each have a clock: call `time::pause` under an `Executor`"
    );
    let remedy = "the clock is virtual or manual already: leave out `time::pause`";
    change_clock("time::pause", Clock::Real, Clock::Virtual, remedy);
}

/// Lets a paused or [virtual](Clock::Virtual) clock run in real time, from where it stands.
///
/// # Panics
/// Outside an executor, and if the clock is real or manual.
#[track_caller]
pub fn resume() {
    let remedy = "the clock is not paused: call `time::resume` only after `time::pause`";
    change_clock("time::resume", Clock::Virtual, Clock::Real, remedy);
}

#[track_caller]
fn change_clock(caller: &'static str, from: Clock, to: Clock, remedy: &str) {
    let executor = OwnedHooks::current(caller);
    let timers = Timers::of(executor.get());
    assert!(timers.clock() == from, "{remedy}");
    timers.set_clock(executor.get(), to);
}

/// Moves a paused, virtual or manual clock forward by `duration`, in one step.
///
/// It wakes the tasks whose timers are then due, and yields once. To let each of those run at its
/// own deadline, [`sleep`](super::sleep()) instead.
///
/// # Panics
/// If it is polled outside an executor, or on the real clock.
pub async fn advance(duration: Duration) {
    {
        let executor = OwnedHooks::current("time::advance");
        Timers::of(executor.get()).advance(executor.get(), duration);
    }
    yield_now().await;
}
