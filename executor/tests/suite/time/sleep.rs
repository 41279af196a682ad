//! When a sleep ends, and what resetting it does.

use std::pin::{Pin, pin};
use std::thread;

use fred_executor::time::{Clock, Duration, Instant, Sleep, sleep, sleep_until, timeout};
use fred_executor::{run, spawn, yield_now};
use futures::{FutureExt, poll};

use crate::support::{Counter, Log, PolicyKind, Wakes, assert_says, panic_of};
use crate::support::{HOUR, NANOSECOND, ms, on, simulate};

under_every_policy!(
    sleepers_wake_in_the_order_of_their_deadlines,
    equal_deadlines_fire_in_creation_order,
    a_real_sleep_is_never_early,
);

fn sleepers_wake_in_the_order_of_their_deadlines(order: PolicyKind) {
    let (executor, log) = (order.builder().clock(Clock::Virtual).build(), Log::new());
    let start = executor.now();
    for delay in [30, 10, 50, 20, 40] {
        let log = log.clone();
        executor.spawn(async move {
            sleep(ms(delay)).await;
            log.push(start.elapsed());
        });
    }
    executor.run_all().unwrap();
    assert_eq!(log.take(), [10, 20, 30, 40, 50].map(ms));
}

fn equal_deadlines_fire_in_creation_order(order: PolicyKind) {
    for clock in [Clock::Virtual, Clock::Manual] {
        let (executor, log) = (order.builder().clock(clock).build(), Log::new());
        let deadline = executor.now() + HOUR;
        let mut sleeps: Vec<_> = (0..100).map(|id| (id, sleep_until(deadline))).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut sleeps);
        for (id, sleep) in sleeps {
            let record = log.record(id);
            executor.spawn(sleep.then(|()| record));
        }
        executor.run_until_stalled().unwrap();
        if clock == Clock::Manual {
            executor.advance(HOUR);
        }
        executor.run_all().unwrap();
        let mut woken = log.take();
        if order == PolicyKind::Random {
            woken.sort_unstable();
        }
        assert_eq!(woken, Vec::from_iter(0..100), "{clock:?}");
    }
}

fn a_real_sleep_is_never_early(order: PolicyKind) {
    let executor = order.executor();
    for delay in (0..200).map(|step| Duration::from_micros(step * 17)) {
        executor.spawn(async move {
            let start = std::time::Instant::now();
            sleep(delay).await;
            assert!(start.elapsed() >= delay);
        });
    }
    executor.run_all().unwrap();
}

#[test]
fn an_executor_that_waits_for_a_timer_polls_nothing() {
    let executor = on(Clock::Real);
    executor.block_on(async { sleep(ms(20)).await });
    assert!(executor.stats().polls <= 2);
}

#[test]
fn a_sleep_counts_from_when_it_was_made() {
    simulate(async {
        let (start, early, late) = (Instant::now(), sleep(ms(10)), sleep(ms(100)));
        sleep(ms(60)).await;
        assert!(early.is_elapsed() && !late.is_elapsed());
        assert_eq!(early.now_or_never(), Some(()));
        late.await;
        assert_eq!(start.elapsed(), ms(100));
    });
}

#[test]
fn a_real_sleep_that_passed_before_its_first_poll_beats_a_new_one() {
    run(async {
        let old = sleep(ms(5));
        thread::sleep(ms(5));
        assert_eq!(timeout(NANOSECOND, old).await, Ok(()));
    });
}

#[test]
fn the_longest_duration_means_never() {
    simulate(async {
        let mut reset = pin!(sleep(ms(1)));
        assert!(poll!(&mut reset).is_pending());
        reset.as_mut().reset(Instant::now() + Duration::MAX);
        let century = 100 * 365 * 24 * HOUR;
        assert!(timeout(century, reset).await.is_err());
        assert!(timeout(century, sleep(Duration::MAX)).await.is_err());
        assert_eq!(timeout(Duration::MAX, sleep(HOUR)).await, Ok(()));
    });
}

#[test]
fn a_cancelled_endless_timer_does_not_delay_the_next() {
    for clock in [Clock::Real, Clock::Virtual] {
        let executor = on(clock);
        executor.block_on(async {
            for endless in [Duration::MAX, 1_000_000 * HOUR] {
                let sleeper = spawn(sleep(endless));
                sleep(ms(1)).await;
                sleeper.abort();
                let start = Instant::now();
                sleep(ms(10)).await;
                assert!(start.elapsed() >= ms(10));
                assert!(clock == Clock::Real || start.elapsed() == ms(10));
            }
        });
        assert_eq!(executor.next_deadline(), None);
    }
}

#[test]
fn a_reset_into_the_past_wakes_at_once() {
    for clock in [Clock::Real, Clock::Virtual, Clock::Manual] {
        let executor = on(clock);
        let _entered = executor.enter();
        for ago in [Duration::ZERO, HOUR, Duration::MAX] {
            let (wakes, mut sleep) = (Wakes::new(), sleep(HOUR));
            assert!(wakes.poll(&mut sleep).is_pending());
            Pin::new(&mut sleep).reset(Instant::now() - ago);
            assert_eq!(wakes.count(), 1);
            assert!(wakes.poll(&mut sleep).is_ready());
        }
    }
}

#[test]
fn a_reset_moves_the_one_wake_up_either_way_without_another_poll() {
    for (first, second) in [(10, 50), (50, 10), (10, 10)] {
        let executor = on(Clock::Manual);
        let _entered = executor.enter();
        let (wakes, mut sleep) = (Wakes::new(), sleep(ms(first)));
        assert!(wakes.poll(&mut sleep).is_pending());
        Pin::new(&mut sleep).reset(executor.now() + ms(second));
        executor.advance(ms(second) - NANOSECOND);
        assert_eq!(wakes.count(), 0);
        executor.advance(NANOSECOND);
        assert_eq!(wakes.count(), 1);
        executor.advance(HOUR);
        assert_eq!(wakes.count(), 1);
    }
}

#[test]
fn a_finished_sleep_can_be_reset_and_awaited_again() {
    simulate(async {
        let (start, mut sleep) = (Instant::now(), pin!(sleep(ms(10))));
        for lap in 1..=3 {
            sleep.as_mut().await;
            assert_eq!(start.elapsed(), ms(10 * lap));
            let next = sleep.deadline() + ms(10);
            sleep.as_mut().reset(next);
        }
    });
}

#[test]
fn only_the_newest_waker_is_woken() {
    let executor = on(Clock::Manual);
    let _entered = executor.enter();
    let (old, new, mut sleep) = (Wakes::new(), Wakes::new(), sleep(ms(1)));
    assert!(old.poll(&mut sleep).is_pending() && new.poll(&mut sleep).is_pending());
    executor.advance(ms(1));
    assert_eq!((old.count(), new.count()), (0, 1));
}

#[test]
fn a_dropped_sleep_wakes_nobody_and_lets_go_of_its_waker() {
    let executor = on(Clock::Manual);
    let _entered = executor.enter();
    let (wakes, mut sleep) = (Wakes::new(), sleep(ms(1)));
    assert!(wakes.poll(&mut sleep).is_pending());
    drop(sleep);
    assert_eq!(std::sync::Arc::strong_count(&wakes), 1);
    executor.advance(HOUR);
    assert_eq!(wakes.count(), 0);
}

#[test]
fn a_loop_over_sleeps_that_have_passed_lets_others_run() {
    simulate(async {
        let turns = Counter::default();
        let _other = spawn(turns.spin()).abort_on_drop();
        yield_now().await;
        let before = turns.get();
        for _ in 0..1000 {
            sleep(Duration::ZERO).await;
        }
        assert!(turns.get() - before >= 1000 / 128);
    });
}

#[test]
fn polling_with_no_executor_names_the_remedy() {
    let panic = panic_of(|| sleep(HOUR).now_or_never());
    assert_says(panic.text, &["outside", "fred_executor::run"]);
}

static_assertions::assert_impl_all!(Sleep: Send, Sync, Unpin);
