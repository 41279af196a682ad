//! A panic in or around a scope is reported, and leaves no task behind.

use std::future::{pending, ready};
use std::panic::resume_unwind;

use fred_executor::interrupt::Signal;
use fred_executor::task::ScopedJoinHandle;
use fred_executor::{Executor, OnPanic, RunError, interrupt, scope, spawn, stop, yield_now};

use super::{Lender, forget};
use crate::support::{PolicyKind, assert_says, holding, on_drop, panic_of, unobserved, until};

under_every_policy!(a_panic_in_a_task_or_a_destructor_is_reported,);

fn a_panic_in_a_task_or_a_destructor_is_reported(order: PolicyKind) {
    let (executor, data) = (order.executor(), Lender::default());
    let throw = |text: &'static str| resume_unwind(Box::new(text));
    let read = executor.scope(async |scope| scope.spawn(async { throw("read") }).await);
    assert!(read.unwrap_err().is_panic());

    let outcome = executor.try_scope(async |scope| {
        scope.spawn(holding(data.lend(), pending::<()>()));
        scope.spawn(async { throw("detached") });
    });
    assert_eq!(unobserved(outcome), "detached");

    let outcome = executor.try_scope(async |scope| {
        let task = scope.spawn(async { throw("in a task") });
        let result = scope.spawn(async { on_drop(|| throw("in a result")) });
        while !task.is_finished() || !result.is_finished() {
            yield_now().await;
        }
        let future = scope.spawn(holding(
            (on_drop(|| throw("in a future")), data.lend()),
            pending::<()>(),
        ));
        forget((task, result, future));
        stop();
    });
    assert_says(
        outcome.unwrap_err(),
        &["in a task", "in a result", "in a future"],
    );
    executor.run_all().unwrap();
}

#[test]
fn a_panic_whose_payload_panics_spares_no_task() {
    struct Endless;
    impl Drop for Endless {
        fn drop(&mut self) {
            resume_unwind(Box::new(Self));
        }
    }
    let data = Lender::default();
    let executor = Executor::builder()
        .on_unobserved_panic(OnPanic::Continue)
        .build();
    let stopped = executor.try_scope(async |scope| {
        let bomb = || (on_drop(|| resume_unwind(Box::new(Endless))), data.lend());
        let results = [(); 2].map(|()| scope.spawn(ready(bomb())));
        until(|| results.iter().all(ScopedJoinHandle::is_finished)).await;
        forget(results);
        for _ in 0..2 {
            scope.spawn(holding(bomb(), pending::<()>()));
        }
        stop();
    });
    assert!(matches!(stopped, Err(RunError::Stopped)));
    assert_eq!((data.0.get(), executor.stats().live), (0, 0));
}

#[test]
fn a_panic_in_a_handler_spares_no_task() {
    let (executor, data) = (Executor::new(), Lender::default());
    let run = || {
        executor.scope(async |scope| {
            interrupt::set_handler(Signal::Error, |_| resume_unwind(Box::new("in a handler")));
            scope.spawn(holding(data.lend(), pending::<()>()));
            scope.spawn(async { resume_unwind(Box::new("in a task")) });
        })
    };
    panic_of(run);
    assert_eq!((data.0.get(), executor.stats().live), (0, 0));
}

#[test]
fn failures_that_the_bodys_panic_uncovers_end_the_next_run() {
    let executor = Executor::new();
    let run = || {
        executor.scope(async |scope| {
            let bomb = on_drop(|| resume_unwind(Box::new("in a future")));
            scope.spawn(holding(bomb, pending::<()>()));
            resume_unwind(Box::new("in the body"))
        })
    };
    assert_eq!(panic_of(run).text, "in the body");
    assert_eq!(unobserved(executor.run_all()), "in a future");
    executor.run_all().unwrap();
}

#[test]
fn the_free_function_reports_what_dropping_the_other_tasks_uncovers() {
    let bomb = on_drop(|| resume_unwind(Box::new("at the end")));
    let run = || scope(async |_| drop(spawn(holding(bomb, pending::<()>()))));
    assert_eq!(panic_of(run).text, "at the end");
}
