//! Interrupters, handlers and masks act on a pool task as on a local one.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use fred_executor::interrupt::{self, Action, Interrupter, Signal};
use fred_executor::pool::{self, JoinHandle, Pool, current_worker};
use fred_executor::{Executor, RunError, checkpoint, current, yield_now};

use crate::support::*;

#[track_caller]
fn expect_failed<T>(task: JoinHandle<T>, text: &str) {
    wait_until(|| task.is_finished());
    let (id, error) = (task.id(), task.join().err().expect("it survived"));
    assert!(error.is_failed() && error.to_string().ends_with(text));
    assert_eq!(error.id(), id);
}

#[test]
fn an_interrupter_ends_a_task_that_computes_waits_or_is_starved() {
    for state in ["computes", "waits", "is starved"] {
        let builder = Pool::builder().workers(1).quantum(Duration::MAX);
        let (pool, (tell, told)) = (builder.build().unwrap(), mpsc::channel());
        let handle = pool.spawn(async move {
            tell.send((Interrupter::current(), current())).unwrap();
            loop {
                match state {
                    "computes" => checkpoint().await,
                    "waits" => pending().await,
                    _ => at(200).spawn(spin()).await.unwrap(),
                }
            }
        });
        let (button, task) = told.recv().unwrap();
        button.fail(&task, state);
        expect_failed::<()>(handle, state);
        pool.shutdown().unwrap();
    }
}

#[test]
fn a_task_that_fails_itself_ends_at_its_next_checkpoint() {
    let (pool, log) = (pool(1), Log::default());
    let seen = log.clone();
    let task = pool.spawn(async move {
        Interrupter::current().fail(&current(), "first");
        Interrupter::current().fail(&current(), "second");
        seen.push("before");
        checkpoint().await;
        seen.push("after");
    });
    expect_failed(task, "first");
    assert_eq!(log.entries(), ["before"]);
}

#[test]
fn failing_a_finished_task_does_nothing_and_an_unread_failure_ends_the_pool() {
    let (running, button) = (
        pool(1).start(pending::<()>()),
        Executor::new().interrupter(),
    );
    button.fail(&running.spawn(async { current() }).join().unwrap(), "late");
    running.spawn(async move {
        button.fail(&current(), "unread");
        pending::<()>().await
    });
    let error = running.try_join().0.unwrap_err();
    assert!(matches!(error, RunError::Failed(_)) && error.to_string().ends_with("unread"));
}

#[test]
fn a_handler_is_told_of_the_task_and_fails_it_at_a_checkpoint_or_between_polls() {
    for at_checkpoint in [true, false] {
        let (pool, log) = (pool(1), Log::default());
        let seen = log.clone();
        let task = pool.spawn(async move {
            interrupt::set_handler(Signal::Alarm, move |interrupt| {
                seen.push(interrupt.task().map(|task| task.id()));
                Action::fail("too slow")
            });
            interrupt::raise(Signal::Alarm);
            if at_checkpoint {
                checkpoint().await;
            } else {
                pending::<()>().await;
            }
        });
        let id = task.id();
        expect_failed(task, "too slow");
        assert_eq!(log.entries(), [Some(id)]);
        pool.shutdown().unwrap();
    }
}

#[test]
fn a_handler_is_told_of_no_task_once_that_has_finished() {
    let (pool, log) = (pool(1), Log::default());
    let seen = log.clone();
    pool.spawn(async move {
        interrupt::set_handler(Signal::Alarm, move |interrupt| {
            seen.push(interrupt.task().is_some());
            Action::Resume
        });
        yield_now().await;
        interrupt::raise(Signal::Alarm);
    });
    wait_until(|| !log.entries().is_empty());
    assert_eq!(log.entries(), [false]);
}

#[test]
fn a_mask_holds_back_signals_from_its_own_task_only() {
    pool(1).run(async {
        let alarms = Counter::default();
        let (count, seen) = (alarms.clone(), alarms.clone());
        interrupt::set_handler(Signal::Alarm, move |_| {
            count.add();
            Action::Resume
        });
        let raise = move || {
            let seen = seen.clone();
            async move {
                interrupt::raise(Signal::Alarm);
                checkpoint().await;
                seen.get()
            }
        };
        let _mask = interrupt::mask([Signal::Alarm]);
        assert_eq!(raise().await, 0);
        assert_eq!(pool::spawn(raise()).await.unwrap(), 2);
    });
}

#[test]
fn a_mask_and_a_failure_follow_their_task_to_another_worker() {
    let (pool, log) = (pool(2), Log::default());
    let seen = log.clone();
    let task = pool.spawn(async move {
        let (button, me, first) = (Interrupter::current(), current(), current_worker());
        let mask = interrupt::mask(Signal::ALL);
        let (_release, released) = mpsc::channel::<()>();
        // This blocks the first worker as soon as the task has yielded.
        drop(fred_executor::spawn(async move {
            released.recv_timeout(PATIENCE)
        }));
        yield_now().await;
        assert_ne!(current_worker(), first);
        button.fail(&me, "deferred");
        checkpoint().await;
        yield_now().await;
        seen.push("masked");
        drop(mask);
    });
    expect_failed(task, "deferred");
    assert_eq!(log.entries(), ["masked"]);
}

#[test]
fn a_pinned_tasks_mask_may_be_dropped_on_another_thread() {
    let (pool, (tell, told)) = (pool(1), mpsc::channel());
    let task = pool.spawn_pinned(|| async move {
        let mask = interrupt::mask([]);
        Interrupter::current().fail(&current(), "deferred");
        yield_now().await;
        tell.send(mask).unwrap();
        pending::<()>().await
    });
    drop(told.recv().unwrap());
    assert!(task.join().unwrap_err().is_failed());
}
