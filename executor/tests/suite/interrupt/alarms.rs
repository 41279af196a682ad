//! Alarms on each clock.

use std::future::pending;

use fred_executor::interrupt::{self, Action, Alarm, Signal};
use fred_executor::time::{Clock, Duration, Instant, sleep};
use fred_executor::{Executor, RunError, checkpoint, run, spawn};

use super::support::{count_deliveries, record};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_one_shot_alarm_rings_once_and_replaces_the_last() {
    Executor::builder()
        .clock(Clock::Virtual)
        .build()
        .block_on(async {
            let start = Instant::now();
            let rings = record(Signal::Alarm, move |_| start.elapsed());
            interrupt::set_alarm(Alarm::Every(SECOND));
            interrupt::set_alarm(Alarm::After(5 * SECOND));
            sleep(60 * SECOND).await;
            assert_eq!(*rings.borrow(), [5 * SECOND]);
        });
}

#[test]
fn on_the_manual_clock_missed_periods_ring_once_and_keep_the_phase() {
    let executor = Executor::builder().clock(Clock::Manual).build();
    let alarms = executor.block_on(async {
        interrupt::set_alarm(Alarm::Every(10 * SECOND));
        count_deliveries(Signal::Alarm)
    });
    for (seconds, rung) in [(9, 0), (1, 1), (35, 2), (4, 2), (1, 3)] {
        executor.advance(seconds * SECOND);
        executor.tick().unwrap();
        assert_eq!(alarms.get(), rung);
    }
}

#[test]
fn on_the_real_clock_an_alarm_wakes_an_idle_executor() {
    let outcome = Executor::new().try_run(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::Stop);
        interrupt::set_alarm(Alarm::After(Duration::from_millis(2)));
        pending::<()>().await;
    });
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
}

#[test]
fn an_alarm_reaches_a_task_that_never_yields() {
    Executor::builder()
        .quantum(3600 * SECOND)
        .build()
        .block_on(async {
            interrupt::set_handler(Signal::Alarm, |_| Action::fail("too slow"));
            let endless = spawn(async {
                interrupt::set_alarm(Alarm::After(Duration::from_millis(2)));
                loop {
                    checkpoint().await;
                }
            });
            assert!(endless.await.unwrap_err().is_failed());
        });
}

#[test]
fn the_shortest_and_longest_delays_are_accepted() {
    run(async {
        let alarms = count_deliveries(Signal::Alarm);
        for alarm in [
            Alarm::After(Duration::MAX),
            Alarm::Every(Duration::MAX),
            Alarm::After(Duration::ZERO),
        ] {
            assert_eq!(alarms.get(), 0);
            interrupt::set_alarm(alarm);
            checkpoint().await;
        }
        assert_eq!(alarms.get(), 1);
    });
}
