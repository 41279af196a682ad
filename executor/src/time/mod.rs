//! Sleeps, timeouts and intervals, on a real, a virtual or a manual [`Clock`].
//!
//! Timers are exact to the nanosecond and never early, and equal deadlines fire in the order in
//! which their timers were made. While tasks are running, due timers fire within 61 polls, and
//! after every poll that is known to be slow, or that spends its whole budget. `Duration::MAX`
//! means never, wherever it is given.
//!
//! ```
//! use std::time::Duration;
//! use fred_executor::Executor;
//! use fred_executor::time::{Clock, Instant, sleep, timeout};
//!
//! // On the virtual clock, an hour passes at once.
//! Executor::builder().clock(Clock::Virtual).build().run(async {
//!     let (start, hour) = (Instant::now(), Duration::from_secs(3600));
//!     assert!(timeout(hour, sleep(2 * hour)).await.is_err());
//!     assert_eq!(start.elapsed(), hour);
//! });
//! ```

mod clock;
mod entry;
mod instant;
mod interval;
mod pause;
mod queue;
mod sleep;
mod timeout;
mod timers;

pub use clock::Clock;
pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use std::time::Duration;
pub use timeout::{Timeout, timeout, timeout_at};
pub(crate) use timers::Timers;

/// The errors of this module.
pub mod error {
    pub use super::timeout::Elapsed;
}
