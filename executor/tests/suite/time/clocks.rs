//! What moves each clock, and how a host drives timers.

use std::sync::Arc;
use std::thread;

use fred_executor::testing::hold_clock;
use fred_executor::time::{Clock, Duration, Instant, sleep, timeout};
use fred_executor::{checkpoint, spawn, yield_now};
use futures::channel::oneshot;

use crate::support::{Counter, Log, Wakes, assert_says, panic_of, watched};
use crate::support::{HOUR, NANOSECOND, ms, on, simulate};

#[test]
fn the_virtual_clock_jumps_to_the_nanosecond() {
    simulate(async {
        for delay in [NANOSECOND, 999 * NANOSECOND, 87_600 * HOUR + NANOSECOND] {
            let start = Instant::now();
            sleep(delay).await;
            assert_eq!(start.elapsed(), delay);
        }
    });
}

#[test]
fn the_virtual_clock_stands_still_while_a_task_can_run() {
    simulate(async {
        let (start, sleeper) = (Instant::now(), spawn(sleep(NANOSECOND)));
        for _ in 0..1000 {
            yield_now().await;
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
        assert!(!sleeper.is_finished());
    });
}

#[test]
fn the_virtual_clock_waits_for_the_last_hold() {
    watched(|| {
        simulate(async {
            let (start, (sender, answer)) = (Instant::now(), oneshot::channel());
            let hold = hold_clock();
            let second = hold.clone();
            let worker = thread::spawn(move || {
                drop(hold);
                // Time enough for a clock that is not held to jump.
                thread::sleep(ms(10));
                sender.send(7).unwrap();
                thread::sleep(ms(10));
                drop(second);
            });
            assert_eq!(timeout(NANOSECOND, answer).await, Ok(Ok(7)));
            assert_eq!(start.elapsed(), Duration::ZERO);
            sleep(HOUR).await;
            assert_eq!(start.elapsed(), HOUR);
            worker.join().unwrap();
        });
    });
}

#[test]
fn a_wake_up_sent_before_the_hold_ends_beats_the_jump() {
    simulate(async {
        for round in 0..300 {
            let ((sender, answer), hold) = (oneshot::channel(), hold_clock());
            thread::spawn(move || (sender.send(round), drop(hold)));
            assert_eq!(timeout(NANOSECOND, answer).await, Ok(Ok(round)));
        }
    });
}

#[test]
fn a_hosts_calls_move_no_simulated_clock() {
    for clock in [Clock::Virtual, Clock::Manual] {
        let executor = on(clock);
        let (start, sleeper) = (executor.now(), executor.spawn(sleep(NANOSECOND)));
        executor.tick().unwrap();
        executor.run_until_stalled().unwrap();
        executor.run_for(ms(1)).unwrap();
        assert_eq!(executor.now(), start);
        assert!(!sleeper.is_finished());
        executor.advance(NANOSECOND);
        assert!(executor.has_work());
        executor.tick().unwrap();
        assert!(sleeper.is_finished());
    }
}

#[test]
fn one_advance_fires_all_that_is_due_in_order_and_all_see_the_new_time() {
    let (executor, log) = (on(Clock::Manual), Log::new());
    let start = executor.now();
    for delay in [30, 10, 31, 20] {
        let log = log.clone();
        executor.spawn(async move {
            sleep(ms(delay)).await;
            log.push((delay, start.elapsed()));
        });
    }
    executor.run_until_stalled().unwrap();
    executor.advance(ms(30));
    executor.run_until_stalled().unwrap();
    assert_eq!(log.take(), [10, 20, 30].map(|delay| (delay, ms(30))));
    assert_eq!(executor.next_deadline(), Some(start + ms(31)));
}

#[test]
fn the_longest_advance_fires_all_but_the_endless() {
    let executor = on(Clock::Manual);
    let sleepers = [HOUR, Duration::MAX].map(|delay| executor.spawn(sleep(delay)));
    for _ in 0..2 {
        executor.run_until_stalled().unwrap();
        executor.advance(Duration::MAX);
    }
    assert_eq!(sleepers.map(|task| task.is_finished()), [true, false]);
}

#[test]
fn an_endless_sleep_keeps_only_its_newest_waker_after_the_longest_advance() {
    let (executor, old, new) = (on(Clock::Manual), Wakes::new(), Wakes::new());
    let _entered = executor.enter();
    let mut endless = sleep(Duration::MAX);
    assert!(old.poll(&mut endless).is_pending());
    executor.advance(Duration::MAX);
    assert!(new.poll(&mut endless).is_pending());
    assert_eq!([&old, &new].map(Arc::strong_count), [1, 2]);
    drop(endless);
    assert_eq!(Arc::strong_count(&new), 1);
}

#[test]
fn the_real_clock_refuses_to_advance_at_the_callers_line() {
    let (panic, line) = (panic_of(|| on(Clock::Real).advance(HOUR)), line!());
    panic.assert_at(line);
    assert_says(panic.text, &["Clock::Manual"]);
}

#[test]
fn a_host_that_sleeps_until_the_next_deadline_wastes_no_call() {
    let executor = on(Clock::Real);
    assert_eq!(executor.next_deadline(), None);
    let task = executor.spawn(async {
        for _ in 0..3 {
            sleep(ms(2)).await;
        }
    });
    executor.run_until_stalled().unwrap();
    let mut calls = 0;
    while let Some(deadline) = executor.next_deadline() {
        thread::sleep(deadline - executor.now());
        executor.tick().unwrap();
        calls += 1;
    }
    assert!(task.is_finished() && calls <= 3, "{calls} calls");
}

#[test]
fn nested_executors_keep_their_own_time() {
    simulate(async {
        let start = Instant::now();
        simulate(async { sleep(HOUR).await });
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn on_a_simulated_clock_checkpoints_yield_by_count() {
    let yields = |stall| {
        simulate(async {
            let turns = Counter::default();
            let _other = spawn(turns.spin()).abort_on_drop();
            for step in 0..100_000 {
                if step % 20_000 == 1 {
                    thread::sleep(stall);
                }
                checkpoint().await;
            }
            turns.get()
        })
    };
    assert_ne!(yields(Duration::ZERO), 0);
    assert_eq!(yields(Duration::ZERO), yields(ms(2)));
}
