//! Timers, the three clocks, seeded exploration and `max_in_flight`, through the public API.

#![cfg(feature = "time")]

#[macro_use]
#[path = "../suite/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the main suite uses the rest")]
mod support;

mod clocks;
mod explore;
mod fairness;
mod in_flight;
mod instant;
mod interval;
// Without recycling, every task goes to the allocator on purpose.
#[cfg(not(fred_no_recycle))]
mod memory;
mod model;
mod moving;
mod sleep;
mod timeout;

use fred_executor::Executor;
use fred_executor::time::{Clock, Duration};

const HOUR: Duration = Duration::from_secs(3600);
const NANOSECOND: Duration = Duration::from_nanos(1);

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn on(clock: Clock) -> Executor {
    Executor::builder().clock(clock).build()
}

/// Runs `main` on the virtual clock.
fn simulate<T>(main: impl Future<Output = T>) -> T {
    on(Clock::Virtual).block_on(main)
}
