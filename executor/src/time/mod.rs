//! Sleeps, timeouts and intervals, on a real, a virtual or a manual [`Clock`].
//!
//! Timers are exact to the nanosecond and never early, and equal deadlines fire in the order in
//! which their timers were made. `Duration::MAX` means never, wherever it is given.
//!
//! A timer cannot cut a poll short. While tasks are running, a timer that is due fires within 61
//! polls. It also fires after any poll that is known to be slow, or that spends its whole
//! [budget](crate::task::coop).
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

/// The error of a timeout.
///
/// ```
/// use std::io;
/// use fred_executor::time::{Duration, error::Elapsed, timeout};
///
/// let endless = std::future::pending::<()>();
/// let elapsed: Elapsed = fred_executor::run(timeout(Duration::ZERO, endless)).unwrap_err();
/// assert_eq!(io::Error::from(elapsed).kind(), io::ErrorKind::TimedOut);
/// ```
pub mod error {
    pub use super::timeout::Elapsed;
}
