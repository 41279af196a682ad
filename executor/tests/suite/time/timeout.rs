//! Which wins, the future or the deadline.

use std::future::pending;
use std::io;

use fred_executor::spawn;
use fred_executor::task::coop::consume_budget;
use fred_executor::time::{Duration, Instant, sleep, timeout, timeout_at};

use crate::support::{Counter, PolicyKind};
use crate::support::{HOUR, NANOSECOND, ms, simulate};

under_every_policy!(it_fires_around_an_endless_loop_of_ready_operations);

fn it_fires_around_an_endless_loop_of_ready_operations(order: PolicyKind) {
    async fn forever(operation: impl AsyncFn()) {
        loop {
            operation().await;
        }
    }
    order.run(async {
        let passed_sleep = async || sleep(Duration::ZERO).await;
        let passed_timeout = async || _ = timeout(Duration::ZERO, pending::<()>()).await;
        assert!(timeout(ms(2), forever(consume_budget)).await.is_err());
        assert!(timeout(ms(2), forever(passed_sleep)).await.is_err());
        assert!(timeout(ms(2), forever(passed_timeout)).await.is_err());
    });
}

#[test]
fn the_earlier_wins_and_a_tie_goes_to_the_future() {
    simulate(async {
        assert!(timeout(HOUR, sleep(HOUR - NANOSECOND)).await.is_ok());
        assert!(timeout(HOUR, sleep(HOUR)).await.is_ok());
        assert!(timeout(HOUR, sleep(HOUR + NANOSECOND)).await.is_err());
        let long_ago = Instant::now() - HOUR;
        assert_eq!(timeout_at(long_ago, async { 7 }).await, Ok(7));
    });
}

#[test]
fn the_future_is_dropped_at_the_deadline() {
    simulate(async {
        let (start, drops) = (Instant::now(), Counter::default());
        let error = timeout(HOUR, drops.parked()).await.unwrap_err();
        assert_eq!((start.elapsed(), drops.get()), (HOUR, 1));
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::TimedOut);
    });
}

#[test]
fn the_shorter_of_two_nested_ones_fires() {
    simulate(async {
        let nested = |outer, inner| timeout(ms(outer), timeout(ms(inner), pending::<()>()));
        assert!(matches!(nested(2, 1).await, Ok(Err(_))));
        assert!(nested(1, 2).await.is_err());
    });
}

#[test]
fn a_future_taken_back_out_carries_on() {
    simulate(async {
        let start = Instant::now();
        let mut limited = timeout(ms(1), spawn(sleep(HOUR)));
        assert!((&mut limited).await.is_err());
        limited.into_inner().await.unwrap();
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn it_lends_the_future_inside() {
    simulate(async {
        let mut limited = timeout(HOUR, sleep(2 * HOUR));
        assert_eq!(limited.get_ref().deadline(), Instant::now() + 2 * HOUR);
        *limited.get_mut() = sleep(ms(1));
        assert!(limited.await.is_ok());
    });
}
