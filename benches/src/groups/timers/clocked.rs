//! The contestants that have timers, with those switched on.

use std::time::Duration;

use fred_executor::Executor;
use fred_executor::time::Clock;
use tokio::runtime::{Builder, LocalOptions};
use tokio::task::unconstrained;

use crate::runtimes::{Fred, Monoio, Runtime, Tokio};

pub trait Clocked: Runtime {
    type Instant: Copy + std::ops::Add<Duration, Output = Self::Instant> + 'static;

    /// As `block_on`, with timers.
    fn block_on_timed<F: Future>(main: F) -> F::Output;

    fn now() -> Self::Instant;

    fn since(earlier: Self::Instant) -> Duration;

    fn sleep(duration: Duration) -> impl Future<Output = ()>;

    fn sleep_until(deadline: Self::Instant) -> impl Future<Output = ()>;

    fn timeout<F: Future>(
        limit: Duration,
        future: F,
    ) -> impl Future<Output = Result<F::Output, impl Sized>>;
}

pub trait Simulated: Clocked {
    /// As `block_on`, on a clock that jumps when all tasks wait.
    fn simulate<F: Future>(main: F) -> F::Output;
}

/// The three crates name these alike.
macro_rules! time_functions_of {
    ($krate:ident) => {
        type Instant = $krate::time::Instant;

        #[inline]
        fn now() -> Self::Instant {
            Self::Instant::now()
        }

        fn since(earlier: Self::Instant) -> Duration {
            earlier.elapsed()
        }

        #[inline]
        fn sleep(duration: Duration) -> impl Future<Output = ()> {
            $krate::time::sleep(duration)
        }

        #[inline]
        fn sleep_until(deadline: Self::Instant) -> impl Future<Output = ()> {
            $krate::time::sleep_until(deadline)
        }

        #[inline]
        fn timeout<F: Future>(
            limit: Duration,
            future: F,
        ) -> impl Future<Output = Result<F::Output, impl Sized>> {
            $krate::time::timeout(limit, future)
        }
    };
}

impl Clocked for Fred {
    time_functions_of!(fred_executor);

    fn block_on_timed<F: Future>(main: F) -> F::Output {
        Executor::new().block_on(main)
    }
}

impl Simulated for Fred {
    fn simulate<F: Future>(main: F) -> F::Output {
        let executor = Executor::builder().clock(Clock::Virtual).build();
        executor.block_on(main)
    }
}

impl Clocked for Tokio {
    time_functions_of!(tokio);

    fn block_on_timed<F: Future>(main: F) -> F::Output {
        on_tokio(&mut Builder::new_current_thread(), main)
    }
}

impl Simulated for Tokio {
    fn simulate<F: Future>(main: F) -> F::Output {
        on_tokio(Builder::new_current_thread().start_paused(true), main)
    }
}

/// No timer here falls due while tasks run, so tokio need not pause for its driver.
fn on_tokio<F: Future>(builder: &mut Builder, main: F) -> F::Output {
    let builder = builder.enable_time().event_interval(u32::MAX);
    let runtime = builder.build_local(LocalOptions::default());
    runtime.expect("tokio starts").block_on(unconstrained(main))
}

impl Clocked for Monoio {
    time_functions_of!(monoio);

    fn block_on_timed<F: Future>(main: F) -> F::Output {
        let builder = monoio::RuntimeBuilder::<monoio::LegacyDriver>::new();
        let runtime = builder.enable_timer().build();
        runtime.expect("monoio starts").block_on(main)
    }
}
