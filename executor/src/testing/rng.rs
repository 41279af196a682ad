//! Random numbers that replay with the schedule.

use super::trial::Trial;
use crate::scheduler::hooks;

/// Returns a random number generator that follows from the seed that [`explore`](super::explore) is
/// trying.
///
/// Each call gives a different one, and a run with the same seed gives the same ones again.
///
/// # Panics
/// Outside `explore`.
#[track_caller]
pub fn rng() -> fastrand::Rng {
    let rng = hooks::with_current(|hooks| Some(hooks?.source::<Trial>()?.rng.borrow_mut().fork()));
    rng.expect(
        "`testing::rng` has no seed outside `testing::explore`: call it inside the test's future",
    )
}
