//! Waits that depend on no other task.

use fred_executor::task::coop::consume_budget;
use fred_executor::time::{Clock, Duration, Instant, interval, sleep, timeout};
use fred_executor::{checkpoint, next_tick, yield_now};

use super::Actor;
use crate::world::{any_of, one_in, world};

pub fn random_delay() -> Duration {
    let most = match world().plan.clock {
        Clock::Real => 50,
        _ => any_of([3, 1000, 1_000_000]),
    };
    Duration::from_micros(fastrand::u64(..most))
}

pub async fn pause(_: Actor) {
    let delay = random_delay();
    match fastrand::u8(..12) {
        0 | 1 => {
            let start = Instant::now();
            sleep(delay).await;
            assert!(start.elapsed() >= delay, "a timer fired early");
        }
        2 => {
            let mut ticks = interval(delay + Duration::from_nanos(1));
            assert!(ticks.tick().await < ticks.tick().await);
        }
        3 => {
            let mut timer = std::pin::pin!(sleep(random_delay()));
            _ = futures::poll!(&mut timer);
            let deadline = Instant::now() + delay;
            timer.as_mut().reset(deadline);
            timer.await;
            assert!(Instant::now() >= deadline, "a timer fired early");
        }
        // On the other clocks the host may block, and then there is no next tick.
        4 if world().plan.clock == Clock::Manual => next_tick().await,
        4 => _ = timeout(delay, next_tick()).await,
        5 | 6 => {
            // A task keeps its place in a stack for only 61 forced yields in a row.
            for _ in 0..fastrand::u8(..if one_in(20) { 130 } else { 10 }) {
                checkpoint().await;
            }
        }
        7 if one_in(3) => {
            for _ in 0..fastrand::u16(..400) {
                consume_budget().await;
            }
        }
        7 => {}
        _ => yield_now().await,
    }
}
