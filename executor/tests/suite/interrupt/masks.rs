//! What a mask keeps out, and for whom.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{Executor, RunError, checkpoint, run, spawn, yield_now};

use super::support::{count_deliveries, pass_checkpoints};

#[test]
fn masked_checkpoints_do_not_yield() {
    let executor = Executor::builder().quantum(Duration::from_nanos(1)).build();
    executor.block_on(async {
        let other = spawn(async {});
        let mask = interrupt::mask(Signal::Alarm);
        pass_checkpoints(1000).await;
        assert!(!other.is_finished());
        drop(mask);
        pass_checkpoints(1000).await;
        assert!(other.is_finished());
    });
}

#[test]
fn masks_may_be_dropped_in_any_order() {
    run(async {
        let (alarms, polls) = (
            count_deliveries(Signal::Alarm),
            count_deliveries(Signal::Poll),
        );
        let (first, second) = (
            interrupt::mask(Signal::Alarm),
            interrupt::mask(Signal::Poll),
        );
        interrupt::raise(Signal::Alarm);
        interrupt::raise(Signal::Poll);
        drop(first);
        checkpoint().await;
        assert_eq!((alarms.get(), polls.get()), (1, 0));
        drop(second);
        checkpoint().await;
        assert_eq!((alarms.get(), polls.get()), (1, 1));
    });
}

#[test]
fn a_masked_task_is_failed_only_after_its_last_mask() {
    run(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::fail("too slow"));
        let stage = Rc::new(Cell::new("unprotected"));
        let reached = Rc::clone(&stage);
        let work = spawn(async move {
            let mask = interrupt::mask(Signal::Break);
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
            yield_now().await;
            reached.set("through the mask");
            drop(mask);
            checkpoint().await;
            reached.set("past the next checkpoint");
        });
        assert!(work.await.unwrap_err().is_failed());
        assert_eq!(stage.get(), "through the mask");
    });
}

#[test]
fn a_sleeping_tasks_mask_does_not_disable_break() {
    let executor = Executor::new();
    let _sleeper = executor.spawn(async {
        let _mask = interrupt::mask(Signal::ALL);
        pending::<()>().await;
    });
    executor.run_until_stalled().unwrap();
    executor.interrupter().raise(Signal::Break);
    assert!(matches!(executor.run_all(), Err(RunError::Stopped)));
}

#[test]
fn a_signal_held_until_its_task_ends_is_delivered() {
    run(async {
        let alarms = count_deliveries(Signal::Alarm);
        let work = spawn(async {
            let _mask = interrupt::mask(Signal::ALL);
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
        });
        work.await.unwrap();
        assert_eq!(alarms.get(), 1);
    });
}
