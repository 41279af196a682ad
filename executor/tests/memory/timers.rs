//! What timers cost in allocator calls and in bytes.

use std::pin::Pin;

use fred_executor::time::{Clock, Duration, Instant, Sleep, interval, sleep, timeout};
use fred_executor::{Executor, spawn, yield_now};
use futures::poll;

use crate::Meter;

const HOUR: Duration = Duration::from_secs(3600);

async fn armed(duration: Duration) -> Sleep {
    let mut sleep = sleep(duration);
    assert!(poll!(&mut sleep).is_pending());
    sleep
}

/// Checks that `lap` stops calling the allocator, however often it runs.
fn assert_settles(clock: Clock, mut lap: impl AsyncFnMut()) {
    Executor::builder().clock(clock).build().block_on(async {
        for _ in 0..5000 {
            lap().await;
        }
        let meter = Meter::start();
        for _ in 0..100_000 {
            lap().await;
        }
        assert_eq!(meter.calls(), 0);
    });
}

#[test]
fn arming_and_cancelling_allocate_nothing_once_warm() {
    assert_settles(Clock::Real, async || drop(armed(HOUR).await));
    assert_settles(Clock::Real, async || {
        timeout(HOUR, yield_now()).await.unwrap();
    });
}

#[test]
fn cancelling_and_resetting_in_any_order_allocate_nothing_once_warm() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut sleeps: Vec<_> = (0..100).map(|_| sleep(HOUR)).collect();
    assert_settles(Clock::Real, async || {
        sleeps[rng.usize(..100)] = armed(HOUR + Duration::from_millis(rng.u64(..1000))).await;
        Pin::new(&mut sleeps[rng.usize(..100)]).reset(Instant::now() + HOUR);
    });
}

#[test]
fn firing_allocates_nothing_once_warm() {
    let mut ticks = interval(Duration::from_millis(3));
    assert_settles(Clock::Virtual, async || {
        ticks.tick().await;
        timeout(HOUR, sleep(Duration::from_millis(1)))
            .await
            .unwrap();
    });
}

#[test]
fn the_memory_of_a_burst_goes_back() {
    for is_cancelled in [false, true] {
        let executor = Executor::builder().clock(Clock::Virtual).build();
        executor.block_on(async { spawn(sleep(Duration::from_millis(1))).await.unwrap() });
        let meter = Meter::start();
        executor.block_on(async {
            let mut sleeps = Vec::new();
            for index in 0..200_000 {
                sleeps.push(armed(Duration::from_millis(1 + index % 1000)).await);
            }
            assert!(meter.bytes() > 10 << 20);
            if !is_cancelled {
                sleep(HOUR).await;
            }
        });
        assert!(meter.bytes() < 512 << 10, "{} bytes", meter.bytes());
    }
}
