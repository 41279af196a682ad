//! A scope inside another scope, a task or a destructor.

use std::cell::Cell;
use std::future::{pending, ready};

use fred_executor::{Executor, RunError, scope, yield_now};

use super::{Lender, forget};
use crate::support::{Counter, assert_says, holding, on_drop};

#[test]
fn a_scope_may_run_inside_the_destructor_of_a_result() {
    let drops = Counter::default();
    let guard = drops.guard();
    let nested = on_drop(move || {
        let data = Lender::default();
        scope(async |scope| {
            let child = scope.spawn(ready((data.lend(), guard)));
            forget(scope.spawn(ready(child)));
        });
    });
    let executor = Executor::new();
    let handle = executor.spawn(ready(nested));
    executor.run_all().unwrap();
    drop(handle);
    executor.run_all().unwrap();
    assert_eq!(drops.get(), 1);
}

#[test]
fn an_inner_scope_that_fails_leaves_the_outer_ones_tasks() {
    let data = Lender::default();
    scope(async |outer| {
        let (inner_data, spawned) = (Lender::default(), Cell::new(None));
        let stuck = Executor::new().try_scope(async |inner| {
            let hand_over = on_drop(|| {
                spawned.set(Some(outer.spawn(holding(data.lend(), ready(7)))));
            });
            inner.spawn(holding((hand_over, inner_data.lend()), pending::<()>()));
        });
        assert!(matches!(stuck, Err(RunError::Deadlock(_))));
        drop(inner_data);
        assert_eq!(spawned.take().unwrap().await.unwrap(), 7);
    });
}

#[test]
fn scopes_nest_on_different_executors() {
    let outer_data = Lender::default();
    let total = scope(async |outer| {
        let middle = outer.spawn(async {
            let inner_data = Lender::default();
            let [from_inside] = scope(async |inner| {
                forget(inner.spawn(async { (inner_data.lend(), outer_data.lend()) }));
                [outer.spawn(holding(outer_data.lend(), ready(7)))]
            });
            drop(inner_data);
            from_inside.await.unwrap()
        });
        middle.await.unwrap()
    });
    assert_eq!(total, 7);
}

#[test]
fn a_scope_inside_a_task_of_its_own_executor_panics_and_harms_no_task() {
    let (executor, data) = (Executor::new(), Lender::default());
    executor.scope(async |scope| {
        let sibling = scope.spawn(holding(data.lend(), yield_now()));
        let nested = scope.spawn(async { executor.scope(async |_| {}) });
        assert_says(
            nested.await.unwrap_err(),
            &["`scope` was called from inside a task"],
        );
        sibling.await.unwrap();
    });
}
