//! The Error signal.

use std::future::pending;
use std::rc::Rc;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{Executor, OnPanic, RunError, checkpoint, run, spawn, yield_now};

use super::support::{count_deliveries, record};

#[test]
fn every_unobserved_panic_is_delivered_and_no_observed_one() {
    run(async {
        let seen = record(Signal::Error, |interrupt| interrupt.error().unwrap().id());
        let ids = [(); 3].map(|()| spawn(async { panic!("unread") }).id());
        spawn(async { panic!("read") }).await.unwrap_err();
        assert_eq!(*seen.borrow(), ids);
    });
}

#[test]
fn fail_ends_its_task_and_raises_error_once() {
    run(async {
        let errors = count_deliveries(Signal::Error);
        let local = Rc::new(());
        let failing = |local: Rc<()>| async move {
            let _local = local;
            interrupt::fail("no such level").await;
        };
        drop(spawn(failing(Rc::clone(&local))));
        assert!(
            spawn(failing(Rc::clone(&local)))
                .await
                .unwrap_err()
                .is_failed()
        );
        yield_now().await;
        assert_eq!((errors.get(), Rc::strong_count(&local)), (2, 1));
    });
}

#[test]
fn on_unobserved_panic_picks_the_standard_handler() {
    for is_set in [false, true] {
        let outcome = |rule| {
            Executor::builder()
                .on_unobserved_panic(rule)
                .build()
                .try_run(async move {
                    if is_set {
                        interrupt::set_handler(Signal::Error, interrupt::standard);
                    }
                    drop(spawn(async { panic!("unread") }));
                    yield_now().await;
                })
        };
        assert!(matches!(
            outcome(OnPanic::Stop),
            Err(RunError::UnobservedPanic(_))
        ));
        assert!(outcome(OnPanic::Continue).is_ok());
    }
}

#[test]
fn an_error_in_the_last_poll_of_a_run_is_delivered() {
    let executor = Executor::new();
    let errors = executor.block_on(async { count_deliveries(Signal::Error) });
    drop(executor.spawn(async { panic!("unread") }));
    executor.run_all().unwrap();
    assert_eq!(errors.get(), 1);
    executor.block_on(async { interrupt::raise(Signal::Error) });
    assert_eq!(errors.get(), 2);
}

#[test]
fn errors_held_by_a_mask_are_all_delivered() {
    run(async {
        let errors = count_deliveries(Signal::Error);
        let mask = interrupt::mask(Signal::Error);
        for _ in 0..3 {
            interrupt::raise(Signal::Error);
            checkpoint().await;
        }
        assert_eq!(errors.get(), 0);
        drop(mask);
        checkpoint().await;
        assert_eq!(errors.get(), 3);
    });
}

#[test]
fn a_failed_task_that_nobody_reads_ends_the_run() {
    let outcome = Executor::new().try_run(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::fail("too slow"));
        drop(spawn(async {
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
        }));
        pending::<()>().await;
    });
    assert!(
        matches!(outcome, Err(RunError::Failed(error)) if error.to_string().ends_with("too slow"))
    );
}

#[test]
fn a_handler_fails_the_main_task() {
    let outcome = Executor::new().try_block_on(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::fail("too slow"));
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
    });
    assert!(matches!(outcome, Err(RunError::Failed(_))), "{outcome:?}");
}
