//! `task_local!`.

use std::cell::Cell;
use std::future::pending;
use std::pin::pin;

use fred_executor::{run, spawn, task_local, yield_now};
use futures::FutureExt;

use crate::support::{Log, PolicyKind, assert_says, boom, holding, on_drop, panic_of};

task_local! {
    /// Keys take attributes and a visibility.
    pub(crate) static ERRNO: Cell<i32>;
    static NAME: &'static str
}

under_every_policy!(
    each_task_keeps_its_own_value_across_yields,
    a_child_does_not_inherit,
    destructors_see_the_value_however_the_task_ends,
);

fn each_task_keeps_its_own_value_across_yields(order: PolicyKind) {
    async fn count_by(step: i32) -> i32 {
        for _ in 0..10 {
            ERRNO.with(|errno| errno.set(errno.get() + step));
            yield_now().await;
        }
        ERRNO.with(Cell::get)
    }
    order.run(async {
        let tasks = [1, 2, 3].map(|step| spawn(ERRNO.scope(Cell::new(0), count_by(step))));
        for (task, expected) in tasks.into_iter().zip([10, 20, 30]) {
            assert_eq!(task.await.unwrap(), expected);
        }
    });
}

fn a_child_does_not_inherit(order: PolicyKind) {
    order.run(NAME.scope("parent", async {
        assert!(spawn(async { NAME.try_get() }).await.unwrap().is_err());
        assert_eq!(NAME.get(), "parent");
    }));
}

fn destructors_see_the_value_however_the_task_ends(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    let witness = || {
        let log = log.clone();
        on_drop(move || log.push(NAME.get()))
    };
    executor.spawn(NAME.scope("returned", holding(witness(), async {})));
    let panicked = executor.spawn(NAME.scope("panicked", holding(witness(), boom())));
    let aborted = executor.spawn(NAME.scope("aborted", holding(witness(), pending::<()>())));
    executor.spawn(NAME.scope("shut down", holding(witness(), pending::<()>())));
    assert!(executor.block_on(panicked).is_err());
    executor.run_until_stalled().unwrap();
    aborted.abort();
    executor.run_until_stalled().unwrap();
    drop(executor);
    let mut seen = log.take();
    seen.sort();
    assert_eq!(seen, ["aborted", "panicked", "returned", "shut down"]);
    assert!(NAME.try_get().is_err());
}

#[test]
fn an_inner_scope_hides_an_outer_one_until_it_ends_or_panics() {
    run(NAME.scope("outer", async {
        let inner = NAME.scope("inner", async {
            yield_now().await;
            (NAME.get(), NAME.sync_scope("innermost", || NAME.get()))
        });
        assert_eq!(inner.await, ("inner", "innermost"));
        panic_of(|| NAME.sync_scope("doomed", || panic!("boom")));
        assert_eq!(
            NAME.with(|first| NAME.with(|again| [*first, *again])),
            ["outer"; 2]
        );
    }));
}

#[test]
fn the_value_can_be_taken_back_once() {
    let mut scope = pin!(ERRNO.scope(Cell::new(0), async { ERRNO.with(|errno| errno.set(9)) }));
    scope.as_mut().now_or_never().unwrap();
    assert_eq!(scope.as_mut().take_value(), Some(Cell::new(9)));
    assert_eq!(scope.as_mut().take_value(), None);
}

#[test]
fn reading_outside_a_scope_names_the_key_and_the_remedy() {
    let (panic, line) = (panic_of(|| NAME.get()), line!());
    panic.assert_at(line);
    assert_says(panic.text, &["NAME.scope(value, future)"]);
    assert_says(ERRNO.try_with(Cell::get).unwrap_err(), &["`ERRNO`"]);
}

#[test]
fn entering_a_scope_inside_with_is_refused_and_harms_nothing() {
    NAME.sync_scope("outer", || {
        let (nested, line) = (|_: &_| NAME.sync_scope("", || ()), line!());
        let panic = panic_of(|| NAME.with(nested));
        panic.assert_at(line);
        assert_says(panic.text, &["`NAME`", "`with`", "`get`"]);
        NAME.with(|_| drop(NAME.scope("never polled", async {})));
        assert_eq!(NAME.get(), "outer");
    });
}

#[test]
fn a_scope_of_send_parts_moves_between_threads() {
    let scope = NAME.scope("sent", async { NAME.get() });
    assert_eq!(std::thread::spawn(|| run(scope)).join().unwrap(), "sent");
}
