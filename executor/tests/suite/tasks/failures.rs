//! Every failure is returned, attached to the one that is returned, or printed.

use std::cell::RefCell;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use fred_executor::interrupt::Interrupter;
use fred_executor::policy::{Policy, Ready};
use fred_executor::testing::Explorer;
use fred_executor::{Executor, JoinHandle, Lane, RunError, current, run, spawn, stop, yield_now};

use crate::support::child::{in_child, this_program};

/// Panics without the hook's message, so that only the executor's own reports are seen.
fn throw(text: &'static str) {
    resume_unwind(Box::new(text));
}

/// The handle of a task that has panicked with `text`, in an array so that it is not awaited.
async fn panicked(text: &'static str) -> [JoinHandle<()>; 1] {
    let task = spawn(async move { throw(text) });
    yield_now().await;
    [task]
}

struct PanicsInDrop(&'static str);

impl Drop for PanicsInDrop {
    fn drop(&mut self) {
        throw(self.0);
    }
}

impl Policy for PanicsInDrop {
    fn push(&mut self, _: Ready) {}

    fn pop(&mut self) -> Option<Ready> {
        None
    }
}

#[track_caller]
fn assert_each_once(report: impl ToString, texts: &[&str]) {
    let report = report.to_string();
    for text in texts {
        assert_eq!(report.matches(text).count(), 1, "{text:?} in {report}");
    }
}

#[track_caller]
fn assert_prints(texts: &[&str], body: impl FnOnce()) {
    let output = in_child(this_program(), body);
    assert!(output.status.success(), "{output:?}");
    assert_each_once(String::from_utf8_lossy(&output.stderr), texts);
}

#[test]
fn failures_that_come_together_are_attached_to_the_first() {
    let outcome = Executor::new().try_run(async {
        let handles = [panicked("one").await, panicked("two").await];
        Interrupter::current().fail(&spawn(pending::<()>()).task(), "three");
        drop(handles);
        stop();
        pending::<()>().await
    });
    let error = outcome.unwrap_err();
    assert!(matches!(
        (&error, error.others()),
        (
            RunError::UnobservedPanic(_),
            [RunError::UnobservedPanic(_), RunError::Failed(_)]
        )
    ));
    assert_each_once(error, &[": one", ": two", ": three"]);
}

#[test]
fn the_panic_that_caused_a_deadlock_comes_first() {
    let outcome = Executor::new().try_run(async {
        let _worker = panicked("the cause").await;
        pending::<()>().await
    });
    let error = outcome.unwrap_err();
    assert!(matches!(
        (&error, error.others()),
        (RunError::UnobservedPanic(_), [RunError::Deadlock(_)])
    ));
}

#[test]
fn a_deadlock_report_shows_a_panic_that_is_still_in_its_handle() {
    let executor = Executor::new();
    let [worker] = executor.block_on(panicked("the cause"));
    let cancelled = executor.spawn(pending::<()>());
    cancelled.abort();
    let Err(RunError::Deadlock(dump)) = executor.try_block_on(pending::<()>()) else {
        panic!("no report")
    };
    assert_eq!(dump.unread_failures().len(), 1);
    assert_each_once(dump, &["the cause"]);
    assert!(executor.block_on(worker).unwrap_err().is_panic());
}

#[test]
fn a_failed_main_task_does_not_hide_behind_an_unread_panic() {
    let outcome = Executor::new().try_block_on(async {
        let worker = panicked("the worker").await;
        Interrupter::current().fail(&current(), "the main one");
        drop(worker);
        loop {
            fred_executor::checkpoint().await;
        }
    });
    assert_each_once(outcome.unwrap_err(), &["the worker", "the main one"]);
}

#[test]
fn a_failed_task_whose_destructor_panics_shows_both() {
    let executor = Executor::new();
    let bomb = PanicsInDrop("the destructor");
    let task = executor.spawn(async move {
        let _bomb = bomb;
        pending::<()>().await
    });
    for error in ["the first request", "the second request"] {
        executor.interrupter().fail(&task.task(), error);
    }
    let error = executor.block_on(task).unwrap_err();
    assert_each_once(error, &["the destructor", "the first request"]);
}

#[test]
fn a_failed_seed_shows_what_shutdown_uncovers_too() {
    let failure = Explorer::new().try_seed(0, || async {
        let bomb = PanicsInDrop("at shutdown");
        spawn(async move {
            let _bomb = bomb;
            pending::<()>().await
        });
        throw("in the test");
    });
    assert_each_once(failure.unwrap_err(), &["in the test", "at shutdown"]);
}

#[test]
fn run_resumes_one_panic_and_prints_the_other() {
    assert_prints(&["the second"], || {
        let both = async { drop([panicked("the first").await, panicked("the second").await]) };
        let payload = catch_unwind(AssertUnwindSafe(|| run(both))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"the first"));
    });
}

#[test]
fn a_panic_in_the_main_task_prints_the_failures_that_it_uncovers() {
    assert_prints(&["the worker"], || {
        let main = async {
            let _worker = panicked("the worker").await;
            throw("the main one");
        };
        assert!(catch_unwind(AssertUnwindSafe(|| run(main))).is_err());
    });
}

#[test]
fn a_policy_that_panics_as_its_executor_is_dropped_is_printed() {
    assert_prints(&["the executor's", "the lane's"], || {
        let executor = Executor::builder()
            .policy(PanicsInDrop("the executor's"))
            .build();
        let lane = Lane::new(PanicsInDrop("the lane's"));
        let _entered = executor.enter();
        lane.spawn(async {});
    });
}

#[test]
fn executors_and_handles_in_thread_locals_print_as_their_thread_ends() {
    thread_local! {
        static EXECUTOR: Executor = Executor::new();
        static KEPT: RefCell<Vec<Box<dyn Send>>> = const { RefCell::new(Vec::new()) };
        static HANDLES: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
    }
    assert_prints(
        &["in the executor", "in a handle", "in a remote handle"],
        || {
            let thread = thread::spawn(|| {
                HANDLES.with_borrow_mut(|kept| kept.extend(run(panicked("in a handle"))));
                let gone = Executor::new();
                let remote = gone.spawner().spawn(async { throw("in a remote handle") });
                gone.run_all().unwrap();
                KEPT.with_borrow_mut(|kept| kept.push(Box::new(remote.unwrap())));
                EXECUTOR.with(|executor| drop(executor.block_on(panicked("in the executor"))));
            });
            thread.join().unwrap();
        },
    );
}

#[test]
fn a_runs_error_is_printed_if_the_main_futures_destructor_panics() {
    assert_prints(&["the worker"], || {
        let (executor, bomb) = (Executor::new(), PanicsInDrop("the main one"));
        executor.spawn(async { throw("the worker") });
        let main = async move {
            let _bomb = bomb;
            pending::<()>().await
        };
        assert!(catch_unwind(AssertUnwindSafe(|| executor.try_block_on(main))).is_err());
    });
}

#[test]
fn carrying_on_prints_an_error_that_is_attached_to_a_panic() {
    assert_prints(&["the request"], || {
        let carry_on = fred_executor::OnPanic::Continue;
        let executor = Executor::builder().on_unobserved_panic(carry_on).build();
        let bomb = PanicsInDrop("the destructor");
        let task = executor.spawn(async move { drop(bomb) }).task();
        executor.interrupter().fail(&task, "the request");
        executor.run_all().unwrap();
    });
}

#[test]
fn a_main_task_that_fails_is_reported_once() {
    let outcome: Result<(), _> =
        Executor::new().try_run(async { fred_executor::interrupt::fail("no level").await });
    assert_each_once(outcome.unwrap_err(), &["no level"]);
}

#[test]
fn a_dump_that_panics_on_an_error_leaves_it_in_its_handle() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::error::Error for Unprintable {}
    impl std::fmt::Display for Unprintable {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            Err(std::fmt::Error)
        }
    }
    let executor = Executor::new();
    let task = executor.spawn(pending::<()>());
    executor.interrupter().fail(&task.task(), Unprintable);
    executor.tick().unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| executor.dump())).is_err());
    assert!(executor.block_on(task).unwrap_err().is_failed());
}
