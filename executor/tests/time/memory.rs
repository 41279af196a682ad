//! What timers cost in allocator calls and in bytes.

#[path = "../memory/counting.rs"]
mod counting;

use std::pin::Pin;

use fred_executor::time::{Clock, Duration, Instant, Sleep, interval, sleep, timeout};
use fred_executor::{spawn, yield_now};
use futures::poll;

use crate::{HOUR, ms, on};
use counting::Meter;

async fn armed(duration: Duration) -> Sleep {
    let mut sleep = sleep(duration);
    assert!(poll!(&mut sleep).is_pending());
    sleep
}

/// Checks that `lap` stops calling the allocator, however often it runs.
fn assert_settles(clock: Clock, mut lap: impl AsyncFnMut()) {
    on(clock).block_on(async {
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
        sleeps[rng.usize(..100)] = armed(HOUR + ms(rng.u64(..1000))).await;
        Pin::new(&mut sleeps[rng.usize(..100)]).reset(Instant::now() + HOUR);
    });
}

#[test]
fn firing_allocates_nothing_once_warm() {
    let mut ticks = interval(ms(3));
    assert_settles(Clock::Virtual, async || {
        ticks.tick().await;
        timeout(HOUR, sleep(ms(1))).await.unwrap();
    });
}

#[test]
fn the_memory_of_a_burst_goes_back() {
    for is_cancelled in [false, true] {
        let executor = on(Clock::Virtual);
        executor.block_on(async { spawn(sleep(ms(1))).await.unwrap() });
        let meter = Meter::start();
        executor.block_on(async {
            let mut sleeps = Vec::new();
            for index in 0..200_000 {
                sleeps.push(armed(ms(1 + index % 1000)).await);
            }
            assert!(meter.bytes() > 10 << 20);
            if !is_cancelled {
                sleep(HOUR).await;
            }
        });
        assert!(meter.bytes() < 512 << 10, "{} bytes", meter.bytes());
    }
}
