//! Random numbers that replay with the schedule.

use super::trial::Trial;
use crate::scheduler::context;
use crate::scheduler::sources::Kind;

/// A generator drawn from the seed that [`explore`](super::explore) is trying. Each call gives a
/// different one, and a replay gives the same ones again.
///
/// # Panics
/// Outside `explore`.
#[track_caller]
pub fn rng() -> fastrand::Rng {
    let rng = context::current()
        .and_then(|core| Some(core.source::<Trial>(Kind::Limits)?.rng.borrow_mut().fork()));
    rng.expect(
        "`testing::rng` has no seed outside `testing::explore`: call it inside the test's future",
    )
}
