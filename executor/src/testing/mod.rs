//! Tools for finding bugs that depend on the order of tasks, and for choosing a policy.
//!
//! [`explore`] runs a test many times on the virtual clock, each time in a random order that
//! follows from a number, the *seed*. [`compare_policies`] runs a workload under each policy, and
//! says what each cost.
//!
//! ```
//! use fred_executor::time::{Duration, sleep};
//! use fred_executor::{spawn, testing};
//!
//! testing::explore(|| async {
//!     let delay = Duration::from_secs(testing::rng().u64(1..60));
//!     let worker = spawn(async move { sleep(delay).await; 7 });
//!     assert_eq!(worker.await.unwrap(), 7);
//! });
//! ```
//!
//! # What breaks replay
//!
//! A seed fixes the order of tasks, the clock and [`rng`]. A run repeats exactly unless it also
//! depends on one of these:
//!
//! - another thread, a blocking job or a socket, though the clock waits for bytes on loopback;
//! - `std::time`, or a random generator other than `rng`;
//! - the iteration order of a `HashMap` with the default hasher;
//! - futures' `select!` or tokio's, which draw from generators of their own. `select_biased!` and
//!   tokio's `biased;` do not;
//! - task ids, or state left in statics by earlier seeds.

mod compare;
mod delays;
mod explore;
mod failure;
mod hold;
mod rng;
mod trial;

pub use compare::{
    Comparer, Comparison, Outcome, Row, Waits, compare_policies, compare_policies_scoped,
};
pub use explore::{Explorer, explore, explore_scoped};
pub use failure::Failure;
pub use hold::{ClockHold, hold_clock};
pub use rng::rng;
