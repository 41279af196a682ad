//! Handlers, masks, Poll and alarms.

use std::future::pending;

use fred_executor::interrupt::{self, Action, Alarm, Signal};
use fred_executor::time::{Clock, Duration, sleep};
use fred_executor::{Executor, RunError, checkpoint, run, spawn, yield_now};

use super::support::count_deliveries;

#[test]
fn poll_fires_every_k_safe_points() {
    run(async {
        interrupt::set_granularity(7);
        assert_eq!(interrupt::set_granularity(10), 7);
        let polls = count_deliveries(Signal::Poll);
        for _ in 0..105 {
            yield_now().await;
        }
        assert_eq!(polls.get(), 10);
    });
}

#[test]
fn a_held_signal_is_delivered_once_after_the_last_mask() {
    run(async {
        let alarms = count_deliveries(Signal::Alarm);
        let outer = interrupt::mask([Signal::Alarm]);
        let inner = interrupt::mask([Signal::Alarm]);
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        drop(inner);
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        assert_eq!(alarms.get(), 0);
        drop(outer);
        checkpoint().await;
        assert_eq!(alarms.get(), 1);
        yield_now().await;
        assert_eq!(alarms.get(), 1);
    });
}

#[test]
fn a_sleeping_tasks_mask_holds_nothing_back() {
    run(async {
        let alarms = count_deliveries(Signal::Alarm);
        let _sleeper = spawn(async {
            let _mask = interrupt::mask([Signal::Alarm]);
            pending::<()>().await;
        });
        yield_now().await;
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        assert_eq!(alarms.get(), 1);
    });
}

#[test]
fn a_handler_fails_the_interrupted_task() {
    run(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::fail("too slow"));
        let work = spawn(async {
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
        });
        assert!(work.await.unwrap_err().is_failed());
    });
}

#[test]
fn a_periodic_alarm_follows_the_virtual_clock() {
    let executor = Executor::builder().clock(Clock::Virtual).build();
    executor.block_on(async {
        let alarms = count_deliveries(Signal::Alarm);
        interrupt::set_alarm(Alarm::Every(Duration::from_secs(10)));
        sleep(Duration::from_secs(55)).await;
        assert_eq!(alarms.get(), 5);
        interrupt::set_alarm(Alarm::Off);
        sleep(Duration::from_secs(55)).await;
        assert_eq!(alarms.get(), 5);
    });
}

#[test]
fn break_from_another_thread_stops_the_run() {
    let executor = Executor::new();
    let button = executor.interrupter();
    let presser = std::thread::spawn(move || button.raise(Signal::Break));
    let outcome = executor.try_block_on(pending::<()>());
    presser.join().unwrap();
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
}
