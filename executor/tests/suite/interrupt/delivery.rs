//! What a handler learns and answers, protection, Poll, User and the `Interrupter`.

use std::cell::Cell;
use std::error::Error;
use std::future::pending;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{Executor, RunError, Task, checkpoint, current, run, spawn, stop, yield_now};
use futures::FutureExt;

use super::support::{Log, count_deliveries, pass_checkpoints, record};

#[test]
fn a_handler_is_replaced_and_removed() {
    run(async {
        let (old, new) = (
            count_deliveries(Signal::Alarm),
            count_deliveries(Signal::Alarm),
        );
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        interrupt::remove_handler(Signal::Alarm);
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        assert_eq!((old.get(), new.get()), (0, 1));
    });
}

#[test]
fn a_handler_learns_the_task_at_either_kind_of_safe_point() {
    run(async {
        let seen = record(Signal::Alarm, |interrupt| interrupt.task().map(Task::id));
        let work = spawn(async {
            interrupt::raise(Signal::Alarm);
            checkpoint().await;
            interrupt::raise(Signal::Alarm);
            yield_now().await;
            interrupt::raise(Signal::Alarm);
        });
        let id = work.id();
        work.await.unwrap();
        assert_eq!(*seen.borrow(), [Some(id), Some(id), None]);
    });
}

#[test]
fn nothing_is_delivered_inside_a_handler() {
    run(async {
        let log = Log::default();
        for signal in [Signal::Alarm, Signal::Poll] {
            let log = Rc::clone(&log);
            interrupt::set_handler(signal, move |_| {
                log.borrow_mut().push("in");
                if log.borrow().len() == 1 {
                    interrupt::raise(Signal::Alarm);
                    interrupt::raise(Signal::Poll);
                    assert!(pass_checkpoints(10).now_or_never().is_some());
                }
                log.borrow_mut().push("out");
                Action::Resume
            });
        }
        interrupt::raise(Signal::Alarm);
        pass_checkpoints(2).await;
        assert_eq!(*log.borrow(), ["in", "out"].repeat(3));
    });
}

#[test]
fn stop_ends_the_run_at_that_checkpoint_and_keeps_the_task() {
    let executor = Executor::new();
    let work = executor.spawn(async {
        interrupt::set_handler(Signal::Alarm, |_| Action::Stop);
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
        7
    });
    assert!(matches!(executor.run_all(), Err(RunError::Stopped)));
    assert!(!work.is_finished());
    assert_eq!(executor.block_on(work).unwrap(), 7);
}

#[test]
fn a_handlers_panic_ends_the_run_and_names_the_handler() {
    let outcome = Executor::new().try_run(async {
        interrupt::set_handler(Signal::Alarm, |_| panic!("out of cheese"));
        interrupt::raise(Signal::Alarm);
        checkpoint().await;
    });
    let message = outcome.unwrap_err().to_string();
    assert!(
        message.contains("Alarm handler") && message.contains("out of cheese"),
        "{message}"
    );
}

#[test]
fn poll_counts_checkpoints_and_polls_alike() {
    for granularity in [1, 2, 7, 300] {
        let executor = Executor::builder()
            .quantum(Duration::from_secs(3600))
            .build();
        executor.block_on(async {
            assert_eq!(interrupt::set_granularity(granularity), 1000);
            let polls = count_deliveries(Signal::Poll);
            for safe_points in 1..=2000 {
                if safe_points % 5 == 0 {
                    yield_now().await;
                } else {
                    checkpoint().await;
                }
                assert_eq!(
                    polls.get(),
                    safe_points / granularity,
                    "{safe_points} by {granularity}"
                );
            }
        });
    }
}

#[test]
fn poll_is_off_without_a_handler() {
    run(async {
        interrupt::set_granularity(10);
        pass_checkpoints(100).await;
        let polls = count_deliveries(Signal::Poll);
        checkpoint().await;
        interrupt::remove_handler(Signal::Poll);
        pass_checkpoints(100).await;
        assert_eq!(polls.get(), 0);
    });
}

#[test]
fn poll_keeps_firing_while_the_executor_is_idle() {
    let mut left = 5;
    let outcome = Executor::new().try_run(async move {
        let old = interrupt::set_idle_interval(Duration::from_millis(1));
        assert_eq!(old, Duration::from_millis(50));
        interrupt::set_handler(Signal::Poll, move |_| {
            left -= 1;
            if left == 0 {
                Action::Stop
            } else {
                Action::Resume
            }
        });
        pending::<()>().await;
    });
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
}

#[test]
fn a_protected_handler_starts_interruptible_work_through_user() {
    let names = Log::default();
    let named = Rc::clone(&names);
    let outcome = Executor::new().try_run(async move {
        interrupt::set_handler(Signal::Alarm, |_| {
            interrupt::raise(Signal::User);
            Action::Resume
        });
        interrupt::set_user_handler(move |_| {
            let named = Rc::clone(&named);
            async move {
                let seen = record(Signal::Alarm, |interrupt| interrupt.task().map(Task::id));
                yield_now().await;
                interrupt::raise(Signal::Alarm);
                checkpoint().await;
                assert_eq!(*seen.borrow(), [Some(current().id())]);
                named
                    .borrow_mut()
                    .extend(current().name().map(str::to_owned));
                stop();
            }
        });
        interrupt::raise(Signal::Alarm);
        pending::<()>().await;
    });
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
    assert_eq!(*names.borrow(), ["User handler"]);
}

#[test]
fn an_interrupter_raises_every_signal_from_another_thread() {
    for signal in Signal::ALL {
        let (executor, heard) = (Executor::new(), Rc::new(Cell::new(None)));
        let (button, hearing) = (executor.interrupter(), Rc::clone(&heard));
        let hear = move |interrupt: &interrupt::Interrupt| {
            hearing.set(Some(interrupt.signal()));
            stop();
            Action::Resume
        };
        let outcome = executor.try_block_on(async {
            interrupt::set_idle_interval(Duration::MAX);
            match signal {
                Signal::User => interrupt::set_user_handler(move |interrupt| {
                    hear(&interrupt);
                    async {}
                }),
                _ => interrupt::set_handler(signal, hear),
            }
            thread::spawn(move || button.raise(signal));
            pending::<()>().await;
        });
        assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
        assert_eq!(heard.get(), Some(signal));
    }
}

#[test]
fn an_interrupter_fails_only_the_chosen_task() {
    let executor = Executor::new();
    let (chosen, other) = (
        executor.spawn(pending::<()>()),
        executor.spawn(pending::<()>()),
    );
    executor.run_until_stalled().unwrap();
    let (button, task) = (executor.interrupter(), chosen.task());
    thread::spawn(move || button.fail(&task, "the stop button"));
    let error = executor.block_on(chosen).unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), "the stop button");
    assert!(!other.is_finished());
}

#[test]
fn failing_a_finished_task_spares_its_successor() {
    let executor = Executor::new();
    let (button, first) = (executor.interrupter(), executor.spawn(async {}));
    let task = first.task();
    executor.block_on(first).unwrap();
    let second = executor.spawn(yield_now());
    button.fail(&task, "too late");
    executor.block_on(second).unwrap();
    drop(executor);
    button.fail(&task, "later still");
    Signal::ALL
        .into_iter()
        .for_each(|signal| button.raise(signal));
}

#[test]
#[should_panic(expected = "belongs to another executor")]
fn an_interrupter_refuses_another_executors_task() {
    let (ours, theirs) = (Executor::new(), Executor::new());
    ours.interrupter()
        .fail(&theirs.spawn(async {}).task(), "wrong");
}
