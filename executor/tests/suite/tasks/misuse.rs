//! Misuse panics at the caller's line, and names the remedy.

use fred_executor::policy::Lifo;
use fred_executor::task::{self, JoinSet};
use fred_executor::{Executor, Lane, current, set_policy, spawn, stats, stop};

use crate::support::{assert_says, panic_of};

/// Checks that the call panics at the line on which the macro starts, and what the panic says.
macro_rules! assert_refused {
    ($call:expr, $words:expr) => {{
        let panic = panic_of(|| $call);
        panic.assert_at(line!());
        assert_says(panic.text, $words);
    }};
}

#[test]
fn free_functions_with_no_executor_say_how_to_get_one() {
    let remedy = &["executor", "run", "enter"];
    assert_refused!(spawn(async {}), remedy);
    assert_refused!(task::Builder::new().spawn(async {}), remedy);
    assert_refused!(JoinSet::new().spawn(async {}), remedy);
    assert_refused!(Lane::new(Lifo).spawn(async {}), remedy);
    assert_refused!(set_policy(Lifo), remedy);
    assert_refused!(stats(), remedy);
    assert_refused!(stop(), remedy);
    assert_refused!(current(), &["task", "try_current"]);
}

#[test]
fn spawn_at_max_tasks_names_the_setting() {
    let executor = Executor::builder().max_tasks(1).build();
    let only = executor.spawn(async { 1 });
    let _entered = executor.enter();
    let remedy = &["max_tasks", "try_spawn"];
    assert_refused!(executor.spawn(async {}), remedy);
    assert_refused!(spawn(async {}), remedy);
    assert_refused!(task::Builder::new().spawn(async {}), remedy);
    assert_refused!(JoinSet::new().spawn(async {}), remedy);
    assert_refused!(Lane::new(Lifo).spawn(async {}), remedy);
    assert_eq!(executor.block_on(only).unwrap(), 1);
}

#[test]
fn running_an_executor_inside_itself_points_to_await() {
    let executor = std::rc::Rc::new(Executor::new());
    let same = executor.clone();
    let nesting = executor.spawn(async move {
        let remedy = &["await"];
        assert_refused!(same.block_on(async {}), remedy);
        assert_refused!(same.try_block_on(async {}), remedy);
        assert_refused!(same.run(async {}), remedy);
        assert_refused!(same.run_all(), remedy);
        assert_refused!(same.tick(), remedy);
        assert_refused!(same.run_until_stalled(), remedy);
        assert_refused!(same.run_for(Default::default()), remedy);
        spawn(async { "still running" }).await.unwrap()
    });
    assert_eq!(executor.block_on(nesting).unwrap(), "still running");
}

#[test]
fn into_panic_on_a_cancelled_task_says_what_to_check() {
    let executor = Executor::new();
    let handle = executor.spawn(async {});
    handle.abort();
    let error = executor.block_on(handle).unwrap_err();
    assert_refused!(error.into_panic(), &["cancelled"]);
}

#[test]
fn a_lane_refuses_a_second_executor() {
    let (lane, first, second) = (Lane::new(Lifo), Executor::new(), Executor::new());
    first.block_on(async { lane.spawn(async {}).await.unwrap() });
    drop(first);
    second.block_on(async {
        let late =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| lane.try_spawn(async {})));
        assert!(!matches!(late, Ok(Ok(handle)) if !handle.is_finished()));
    });
    assert_eq!(second.stats().spawned, 0);
}
