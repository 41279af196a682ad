//! Waits for the host's next call that are given up, polled early, or polled with other wakers.

use std::future::{pending, poll_fn};
use std::pin::pin;

use fred_executor::diagnostics::Wait;
use fred_executor::{Executor, RunError, next_tick, yield_now};
use futures::poll;

use crate::support::{Counter, Log, Wakes};

#[test]
fn tasks_resume_in_the_order_of_their_waits_however_many_gave_up() {
    let (executor, log) = (Executor::new(), Log::new());
    let tasks = Vec::from_iter((0..100).map(|index| {
        let record = log.record(index);
        executor.spawn(async {
            next_tick().await;
            record.await;
        })
    }));
    executor.block_on(async {
        for (_, task) in (0..).zip(&tasks).filter(|(index, _)| index % 10 != 0) {
            task.abort();
        }
        yield_now().await;
    });
    assert_eq!(log.take(), []);
    executor.tick().unwrap();
    assert_eq!(log.take(), Vec::from_iter((0..100).step_by(10)));
}

#[test]
fn a_wait_that_was_given_up_wakes_nobody_and_leaves_the_dump() {
    let (executor, polls) = (Executor::new(), Counter::default());
    let waits = || match executor.run_all() {
        Err(RunError::Deadlock(dump)) => {
            Vec::from_iter(dump.tasks().iter().map(|task| task.waits.clone()))
        }
        outcome => panic!("{outcome:?}"),
    };
    let counted = polls.clone();
    executor.spawn(next_tick());
    executor.spawn(async move {
        assert!(poll!(pin!(next_tick())).is_pending());
        let mut never = pin!(pending::<()>());
        poll_fn(|cx| {
            counted.bump();
            never.as_mut().poll(cx)
        })
        .await;
    });
    let waits = waits();
    assert!(matches!(
        waits[0][..],
        [Wait::Queue {
            label: "next_tick",
            ..
        }]
    ));
    assert_eq!(waits[1], []);
    executor.tick().unwrap();
    assert_eq!(polls.get(), 1);
}

#[test]
fn a_wait_outlasts_early_polls_and_wakes_its_newest_waker_once() {
    let executor = Executor::new();
    let ([old, new], mut wait) = ([Wakes::new(), Wakes::new()], Box::pin(next_tick()));
    executor.block_on(async {
        assert!(poll!(&mut wait).is_pending());
        assert!(old.poll(&mut wait).is_pending() && new.poll(&mut wait).is_pending());
    });
    executor.tick().unwrap();
    executor.tick().unwrap();
    assert_eq!((old.count(), new.count()), (0, 1));
    assert!(new.poll(&mut wait).is_ready());
}

#[test]
fn dropping_a_wait_that_has_ended_disturbs_no_later_one() {
    let (executor, wakes) = (Executor::new(), Wakes::new());
    let [mut ended, mut later] = [(); 2].map(|()| Box::pin(next_tick()));
    executor.block_on(async { assert!(poll!(&mut ended).is_pending()) });
    executor.tick().unwrap();
    executor.block_on(async { assert!(wakes.poll(&mut later).is_pending()) });
    drop(ended);
    executor.tick().unwrap();
    assert_eq!(wakes.count(), 1);
}
