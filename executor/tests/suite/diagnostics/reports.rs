//! Dumps and deadlock reports.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;
use std::time::Duration;
use std::{cell::RefCell, rc::Rc, thread};

use fred_executor::{Executor, JoinHandle, dump, run, spawn, yield_now};
use futures::task::AtomicWaker;

#[test]
fn a_join_cycle_is_reported_with_every_spawn_line() {
    let executor = Executor::new();
    let slot: Rc<RefCell<Option<JoinHandle<()>>>> = Rc::default();
    let taken = Rc::clone(&slot);
    let first = executor.spawn(async move { taken.take().unwrap().await.unwrap() });
    let second = executor.spawn(async move { first.await.unwrap() });
    let third = executor.spawn(async move { second.await.unwrap() });
    slot.replace(Some(third));

    let report = executor.try_block_on(pending::<()>()).unwrap_err();
    let dump = executor.dump();
    let [cycle] = dump.cycles() else {
        panic!("{dump}")
    };
    assert_eq!(cycle.tasks.len(), 3);
    assert!(cycle.is_closed);
    for &id in &cycle.tasks {
        let location = dump.task(id).unwrap().location;
        let line = format!("{}:{}", file!(), location.line());
        assert!(report.to_string().contains(&line), "{report}");
    }
}

#[test]
fn a_hundred_thousand_like_tasks_stay_readable() {
    run(async {
        let tasks: Vec<_> = (0..100_000).map(|_| spawn(pending::<()>())).collect();
        yield_now().await;
        let dump = dump();
        assert_eq!(dump.tasks().len(), tasks.len() + 1);
        let text = dump.to_string();
        assert!(text.len() < 2000, "{text}");
    });
}

fn wait_for_late_wake(executor: &Executor, waker: &Arc<AtomicWaker>) {
    let done = Arc::new(AtomicBool::new(false));
    let outcome = thread::scope(|scope| {
        let mut is_started = false;
        executor.try_block_on(poll_fn(|context| {
            waker.register(context.waker());
            if done.load(SeqCst) {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut is_started, true) {
                scope.spawn(|| {
                    // Late enough for the executor to go idle, and look for a deadlock.
                    thread::sleep(Duration::from_millis(10));
                    done.store(true, SeqCst);
                    waker.wake();
                });
            }
            Poll::Pending
        }))
    });
    assert!(outcome.is_ok(), "{outcome:?}");
}

fn leave_waker(executor: &Executor, waker: &AtomicWaker) {
    executor.block_on(poll_fn(|context| {
        waker.register(context.waker());
        Poll::Ready(())
    }));
}

#[test]
fn a_waker_kept_from_an_earlier_block_on_causes_no_report() {
    let (executor, waker) = (Executor::new(), Arc::new(AtomicWaker::new()));
    leave_waker(&executor, &waker);
    wait_for_late_wake(&executor, &waker);
}

#[test]
fn a_waker_kept_from_an_earlier_executor_causes_no_report() {
    let waker = Arc::new(AtomicWaker::new());
    leave_waker(&Executor::new(), &waker);
    wait_for_late_wake(&Executor::new(), &waker);
}
