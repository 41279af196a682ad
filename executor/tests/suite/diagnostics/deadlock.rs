//! A deadlock is reported when it is certain, and never otherwise.

use std::future::pending;
use std::thread;

use fred_executor::interrupt::{self, Action, Alarm, Signal};
use fred_executor::task::JoinSet;
use fred_executor::time::{Clock, Duration, sleep};
use fred_executor::{Executor, RunError, spawn, stop};
use futures::channel::oneshot;
use futures::stream::{FuturesUnordered, StreamExt};

/// Runs `action` on another thread, late enough for the executor to look for a deadlock first.
fn later(action: impl FnOnce() + Send + 'static) {
    thread::spawn(|| {
        thread::sleep(Duration::from_millis(10));
        action();
    });
}

#[track_caller]
fn assert_deadlocked(executor: &Executor) {
    let outcome = executor.try_block_on(pending::<()>());
    assert!(matches!(outcome, Err(RunError::Deadlock(_))), "{outcome:?}");
}

#[test]
fn run_all_reports_it_and_the_executor_stays_usable() {
    let executor = Executor::new();
    let stuck = executor.spawn(pending::<()>());
    let Err(RunError::Deadlock(dump)) = executor.run_all() else {
        panic!("no report")
    };
    assert_eq!(dump.tasks().len(), 1);
    assert_eq!(dump.tasks()[0].id, stuck.id());
    stuck.abort();
    executor.run_all().unwrap();
}

#[test]
#[should_panic(expected = "nothing holds its waker")]
fn block_on_panics_with_the_dump() {
    Executor::new().block_on(pending::<()>());
}

#[test]
fn a_late_wake_causes_no_report_and_hides_no_later_one() {
    let executor = Executor::new();
    let (sender, receiver) = oneshot::channel();
    let inner = executor.spawn(async { FuturesUnordered::from_iter([receiver]).next().await });
    let outer = executor.spawn(inner);
    later(|| sender.send(7).unwrap());
    assert_eq!(executor.block_on(outer).unwrap().unwrap(), Some(Ok(7)));
    assert_deadlocked(&executor);
}

#[test]
fn an_abort_handle_causes_no_report() {
    let executor = Executor::new();
    let stuck = executor.spawn(pending::<()>());
    let handle = stuck.abort_handle();
    later(move || handle.abort());
    assert!(executor.block_on(stuck).unwrap_err().is_cancelled());
}

#[test]
fn a_spawner_causes_no_report() {
    let executor = Executor::new();
    let spawner = executor.spawner();
    later(move || drop(spawner.spawn(async { stop() })));
    let outcome = executor.try_block_on(pending::<()>());
    assert!(matches!(outcome, Err(RunError::Stopped)), "{outcome:?}");
}

#[test]
fn a_handle_that_is_used_and_dropped_at_once_causes_no_report() {
    for round in 0..300 {
        let executor = Executor::builder().capacity(4).build();
        let stuck = executor.spawn(pending::<()>());
        let task = stuck.task();
        let action: Box<dyn FnOnce() + Send> = match round % 3 {
            0 => {
                let handle = stuck.abort_handle();
                Box::new(move || handle.abort())
            }
            1 => {
                let button = executor.interrupter();
                Box::new(move || button.fail(&task, "stop"))
            }
            _ => {
                let spawner = executor.spawner();
                Box::new(move || drop(spawner.spawn(async { stop() })))
            }
        };
        thread::spawn(action);
        let outcome = executor.try_block_on(stuck);
        assert!(
            matches!(outcome, Ok(Err(_)) | Err(RunError::Stopped)),
            "{round}: {outcome:?}"
        );
    }
}

#[test]
fn the_report_comes_when_the_last_handle_is_dropped() {
    let executor = Executor::new();
    let spawner = executor.spawner();
    later(|| drop(spawner));
    assert_deadlocked(&executor);
    let button = executor.interrupter();
    later(|| drop(button));
    assert_deadlocked(&executor);
    let handle = executor.spawn(pending::<()>()).abort_handle();
    drop(handle);
    assert_deadlocked(&executor);
}

#[test]
fn the_report_waits_for_timers_and_alarms() {
    let executor = Executor::builder().clock(Clock::Virtual).build();
    let (start, minute) = (executor.now(), Duration::from_secs(60));
    drop(executor.spawn(async move {
        sleep(minute).await;
        interrupt::set_handler(Signal::Alarm, |_| Action::Resume);
        interrupt::set_alarm(Alarm::After(minute));
    }));
    assert_deadlocked(&executor);
    assert_eq!(executor.now() - start, 2 * minute);
}

#[cfg(feature = "blocking")]
#[test]
fn a_blocking_job_causes_no_report() {
    let job =
        async { fred_executor::spawn_blocking(|| thread::sleep(Duration::from_millis(10))).await };
    assert!(Executor::new().try_block_on(job).unwrap().is_ok());
}

#[test]
fn a_local_spawner_and_a_join_set_hide_no_deadlock() {
    let executor = Executor::new();
    let _spawner = executor.local_spawner();
    drop(executor.spawn(async {
        let mut set = JoinSet::new();
        set.insert(spawn(pending::<()>()));
        set.join_next().await;
    }));
    assert_deadlocked(&executor);
}

#[test]
fn the_report_comes_when_another_thread_drops_the_last_way_to_abort() {
    let executor = Executor::new();
    let handle = executor.spawn(pending::<()>()).abort_handle();
    let copy = handle.clone();
    drop(handle);
    later(move || drop(copy));
    assert_deadlocked(&executor);

    let remote = executor.spawner().spawn(pending::<()>()).unwrap();
    later(move || drop(remote));
    assert_deadlocked(&executor);
}

#[test]
fn a_remote_handle_that_may_yet_abort_causes_no_report() {
    let executor = Executor::new();
    let spawn = |_| executor.spawner().spawn(pending::<()>()).unwrap();
    let handles = [(); 3].map(spawn);
    later(move || handles.into_iter().for_each(|handle| handle.abort()));
    executor.run_until_stalled().unwrap();
    executor.run_all().unwrap();
}

#[test]
fn the_handles_of_finished_tasks_hide_no_deadlock() {
    let executor = Executor::new();
    let _finished = executor.spawn(async {}).abort_handle();
    let _remote = executor.spawner().spawn(async {}).unwrap();
    drop(executor.spawn(pending::<()>()).abort_handle());
    assert_deadlocked(&executor);
}

#[test]
fn a_timer_that_a_simulated_clock_cannot_reach_is_a_deadlock() {
    let report = |clock, duration| {
        let executor = Executor::builder().clock(clock).build();
        let outcome = executor.try_block_on(async { sleep(duration).await });
        assert!(matches!(outcome, Err(RunError::Deadlock(_))), "{outcome:?}");
        outcome.unwrap_err().to_string()
    };
    assert!(report(Clock::Manual, Duration::from_secs(1)).contains("Executor::advance"));
    for clock in [Clock::Manual, Clock::Virtual] {
        let report = report(clock, Duration::MAX);
        assert!(
            report.contains("never due") && !report.contains("advance"),
            "{report}"
        );
    }

    let executor = Executor::builder().clock(Clock::Manual).build();
    executor.block_on(async { interrupt::set_alarm(Alarm::After(Duration::from_secs(1))) });
    assert_deadlocked(&executor);
}

#[test]
fn a_blocking_join_on_the_executors_own_thread_panics() {
    let executor = Executor::new();
    let join = || {
        let handle = executor.spawner().spawn(async {}).unwrap();
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| handle.join()));
        assert!(
            panic
                .unwrap_err()
                .downcast_ref::<&str>()
                .unwrap()
                .contains("`.await`")
        );
    };
    join();
    executor.block_on(async { Executor::new().block_on(async { join() }) });
}
