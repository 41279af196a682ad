//! Short ways to name durations, and to run on a chosen clock.

use fred_executor::Executor;
use fred_executor::time::{Clock, Duration};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const NANOSECOND: Duration = Duration::from_nanos(1);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn on(clock: Clock) -> Executor {
    Executor::builder().clock(clock).build()
}

/// Runs `main` on the virtual clock.
pub fn simulate<T>(main: impl Future<Output = T>) -> T {
    on(Clock::Virtual).block_on(main)
}
