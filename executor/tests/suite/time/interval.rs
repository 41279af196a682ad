//! An interval's schedule, and what a late tick does to it.

use fred_executor::time::MissedTickBehavior::{self, Burst, Delay, Skip};
use fred_executor::time::{Duration, Instant, Interval, interval, interval_at, sleep, timeout};
use futures::StreamExt;

use crate::support::{HOUR, ms, simulate};
use crate::support::{assert_says, panic_of};

/// When the next ticks of a 100 ms interval come, if its task is away for `stall` after the first.
fn ticks_after(stall: u64, behavior: MissedTickBehavior) -> [u128; 5] {
    simulate(async {
        let mut ticks = interval(ms(100));
        ticks.set_missed_tick_behavior(behavior);
        let start = ticks.tick().await;
        sleep(ms(stall)).await;
        let mut times = [0; 5];
        for time in &mut times {
            ticks.tick().await;
            *time = start.elapsed().as_millis();
        }
        times
    })
}

#[test]
fn each_behavior_makes_up_for_missed_ticks_in_its_own_way() {
    assert_eq!(ticks_after(330, Burst), [330, 330, 330, 400, 500]);
    assert_eq!(ticks_after(330, Delay), [330, 430, 530, 630, 730]);
    assert_eq!(ticks_after(330, Skip), [330, 400, 500, 600, 700]);
}

#[test]
fn a_tick_that_is_only_a_little_late_keeps_the_schedule() {
    for behavior in [Burst, Delay, Skip] {
        assert_eq!(ticks_after(105, behavior), [105, 200, 300, 400, 500]);
    }
}

#[test]
fn as_a_stream_it_gives_the_times_that_were_due() {
    simulate(async {
        let start = Instant::now() + HOUR;
        let due: Vec<_> = interval_at(start, ms(7)).take(3).collect().await;
        assert_eq!(due, [start, start + ms(7), start + ms(14)]);
    });
}

#[test]
fn a_cancelled_tick_is_not_used_up() {
    simulate(async {
        let mut ticks = interval(ms(10));
        let start = ticks.tick().await;
        for _ in 0..3 {
            assert!(timeout(ms(3), ticks.tick()).await.is_err());
        }
        assert_eq!(ticks.tick().await, start + ms(10));
    });
}

#[test]
fn each_reset_moves_the_schedule() {
    let after = |reset: fn(&mut Interval)| {
        simulate(async {
            let mut ticks = interval(ms(100));
            let start = ticks.tick().await;
            sleep(ms(30)).await;
            reset(&mut ticks);
            [ticks.tick().await, ticks.tick().await].map(|due| (due - start).as_millis())
        })
    };
    assert_eq!(after(Interval::reset), [130, 230]);
    assert_eq!(after(Interval::reset_immediately), [30, 130]);
    assert_eq!(after(|ticks| ticks.reset_after(ms(5))), [35, 135]);
}

#[test]
fn the_longest_period_ticks_once() {
    for behavior in [Burst, Delay, Skip] {
        simulate(async {
            let mut ticks = interval(Duration::MAX);
            ticks.set_missed_tick_behavior(behavior);
            sleep(HOUR).await;
            ticks.tick().await;
            assert!(timeout(1_000_000 * HOUR, ticks.tick()).await.is_err());
        });
    }
}

#[test]
fn a_period_of_zero_is_refused_at_the_callers_line() {
    let (panic, line) = (panic_of(|| interval(Duration::ZERO)), line!());
    panic.assert_at(line);
    assert_says(panic.text, &["zero", "yield_now"]);
}

#[test]
fn it_tells_its_settings() {
    simulate(async {
        let mut ticks = interval(HOUR);
        assert_eq!(
            (ticks.period(), ticks.missed_tick_behavior()),
            (HOUR, Burst)
        );
        ticks.set_missed_tick_behavior(Skip);
        assert_eq!(ticks.missed_tick_behavior(), Skip);
    });
}
