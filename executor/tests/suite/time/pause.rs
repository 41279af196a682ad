//! `time::pause`, `resume` and `advance`.

use fred_executor::time::{self, Clock, Instant, interval, sleep, timeout};
use fred_executor::{run, spawn, yield_now};

use crate::support::{Counter, HOUR, assert_says, ms, on, panic_of};

#[test]
fn a_paused_clock_stands_still_and_jumps_when_all_wait() {
    run(async {
        let armed_before = spawn(sleep(HOUR));
        yield_now().await;
        time::pause();
        let start = Instant::now();
        std::thread::sleep(ms(1));
        assert_eq!(Instant::now(), start);
        assert!(timeout(2 * HOUR, sleep(3 * HOUR)).await.is_err());
        assert!(start.elapsed() == 2 * HOUR && armed_before.is_finished());
    });
}

#[test]
fn advance_fires_what_is_due_and_lets_it_run() {
    for clock in [Clock::Real, Clock::Virtual, Clock::Manual] {
        on(clock).run(async move {
            if clock == Clock::Real {
                time::pause();
            }
            let (start, ticks) = (Instant::now(), Counter::default());
            let (mut every, counted) = (interval(ms(10)), ticks.clone());
            spawn(async move {
                loop {
                    every.tick().await;
                    counted.bump();
                }
            });
            for (step, expected) in [(0, 1), (9, 1), (1, 2), (25, 4)] {
                time::advance(ms(step)).await;
                assert_eq!(ticks.get(), expected);
            }
            assert_eq!(start.elapsed(), ms(35));
        });
    }
}

#[test]
fn a_resumed_clock_goes_on_from_where_it_stood() {
    let made_outside = sleep(ms(2));
    run(async {
        time::pause();
        time::advance(HOUR).await;
        let (paused_at, far, near) = (Instant::now(), spawn(sleep(HOUR)), spawn(sleep(ms(2))));
        yield_now().await;
        time::resume();
        let real_start = std::time::Instant::now();
        while !near.is_finished() {
            yield_now().await;
        }
        made_outside.await;
        assert!((ms(4)..HOUR).contains(&paused_at.elapsed()) && real_start.elapsed() >= ms(3));
        assert!(!far.is_finished());
        time::pause();
        far.await.unwrap();
        assert_eq!(paused_at.elapsed(), HOUR);
    });
}

#[test]
fn misuse_names_the_remedy() {
    let on_clock = |clock, call: fn()| panic_of(|| on(clock).run(async move { call() })).text;
    assert_says(
        on_clock(Clock::Virtual, time::pause),
        &["leave out `time::pause`"],
    );
    assert_says(
        on_clock(Clock::Real, time::resume),
        &["only after `time::pause`"],
    );
    assert_says(on_clock(Clock::Manual, time::resume), &["not paused"]);
    assert_says(
        panic_of(|| run(time::advance(HOUR))).text,
        &["`time::pause` first"],
    );
    assert_says(panic_of(time::pause).text, &["needs an executor"]);
}
