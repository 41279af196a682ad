//! Tasks that borrow. The data that they borrow is on the heap, and their destructors read it, so
//! that AddressSanitizer sees any that outlives its scope.

use std::cell::{Cell, RefCell};
use std::future::{pending, ready};
use std::mem::forget;
use std::panic::resume_unwind;

use fred_executor::diagnostics::Wait;
use fred_executor::{
    Executor, Lane, RunError, Scope, current, dump, exit, policy, scope, spawn, stop, task,
    yield_now,
};

use crate::support::{
    Counter, PolicyKind, assert_cancelled, assert_says, holding, on_drop, own_waker, panic_of,
    unobserved,
};

under_every_policy!(
    a_tree_borrows_its_input,
    it_waits_for_detached_tasks_and_leaves_the_others,
    abort_all_ends_a_search_and_spares_the_rest,
    however_it_ends_every_future_and_result_is_dropped,
    a_destructor_may_spawn_again,
    a_panic_in_a_task_or_a_destructor_is_reported,
    wakers_and_abort_handles_may_outlive_it,
);

/// Borrowed data, which counts the borrows that are out.
#[derive(Default)]
struct Lender(Box<Cell<i32>>);

impl Lender {
    fn lend(&self) -> impl Sized {
        let count = &*self.0;
        count.update(|count| count + 1);
        on_drop(move || count.update(|count| count - 1))
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        assert!(
            self.0.get() == 0 || std::thread::panicking(),
            "a borrow is still out"
        );
    }
}

fn a_tree_borrows_its_input(order: PolicyKind) {
    async fn double<'s>(scope: &'s Scope<'s, '_>, numbers: &'s mut [u64]) -> &'s u64 {
        if let [only] = numbers {
            *only *= 2;
            return only;
        }
        let (a, b) = numbers.split_at_mut(numbers.len() / 2);
        let (a, b) = (scope.spawn(double(scope, a)), scope.spawn(double(scope, b)));
        a.await.unwrap().max(b.await.unwrap())
    }
    let mut numbers: Vec<u64> = (0..1000).collect();
    let borrowed = &mut numbers[..];
    assert_eq!(
        order
            .executor()
            .scope(async move |scope| *double(scope, borrowed).await),
        1998
    );
    assert_eq!(numbers.iter().sum::<u64>(), 999_000);
}

fn it_waits_for_detached_tasks_and_leaves_the_others(order: PolicyKind) {
    let (executor, spins, done) = (order.executor(), Counter::default(), Cell::new(0));
    let spinner = executor.spawn(spins.spin());
    for round in 1..=2 {
        executor.scope(async |scope| {
            let done = &done;
            scope.spawn(async move {
                yield_now().await;
                spawn(pending::<()>());
                scope.spawn(async move {
                    for _ in 0..100 {
                        yield_now().await;
                    }
                    done.update(|done| done + 1);
                });
            });
        });
        assert_eq!((done.get(), executor.stats().live), (round, 1 + round));
    }
    assert!(!spinner.is_finished() && (1..1000).contains(&spins.get()));
}

fn abort_all_ends_a_search_and_spares_the_rest(order: PolicyKind) {
    let (executor, data) = (order.executor(), Lender::default());
    let bystander = executor.spawn(pending::<()>());
    executor.scope(async |scope| {
        let stuck = [(); 3].map(|()| scope.spawn(holding(data.lend(), pending::<()>())));
        let winner = scope.spawn(async { scope.abort_all() });
        winner.await.unwrap();
        for task in stuck {
            assert_cancelled(task.await);
        }
        assert_eq!(scope.spawn(ready(7)).await.unwrap(), 7);
    });
    assert!(!bystander.is_finished());
}

fn however_it_ends_every_future_and_result_is_dropped(order: PolicyKind) {
    let executor = order.executor();
    for ending in ["return", "panic", "stop", "deadlock", "fail"] {
        let data = Lender::default();
        let run = || {
            executor.try_scope(async |scope| {
                let finished = scope.spawn(async { data.lend() });
                let large = scope.spawn(async { (data.lend(), [0_u8; 10_000]) });
                while !finished.is_finished() || !large.is_finished() {
                    yield_now().await;
                }
                forget((finished, large));
                if ending != "return" {
                    forget(scope.spawn(holding((data.lend(), [0_u8; 10_000]), pending::<()>())));
                    yield_now().await;
                    forget(
                        scope
                            .spawn(holding(data.lend(), pending::<()>()))
                            .abort_on_drop(),
                    );
                }
                match ending {
                    "panic" => resume_unwind(Box::new("in the body")),
                    "stop" => stop(),
                    "fail" => fred_executor::interrupt::fail("on purpose").await,
                    _ => {}
                }
            })
        };
        match ending {
            "return" => run().unwrap(),
            "panic" => assert_eq!(panic_of(run).text, "in the body"),
            "stop" => assert!(matches!(run(), Err(RunError::Stopped))),
            "deadlock" => assert_says(run().unwrap_err(), &["deadlock", "the end of its scope"]),
            _ => assert!(matches!(run(), Err(RunError::Failed(_)))),
        }
        assert_eq!((data.0.get(), executor.stats().live), (0, 0), "{ending}");
        drop(data);
        executor.run_all().unwrap();
    }
}

fn a_destructor_may_spawn_again(order: PolicyKind) {
    fn respawn<'s>(scope: &'s Scope<'s, '_>, data: &'s Lender, left: &'s Cell<u32>) {
        let borrow = data.lend();
        let again = on_drop(move || {
            drop(borrow);
            if left.replace(left.get().saturating_sub(1)) != 0 {
                respawn(scope, data, left);
            }
        });
        forget(scope.spawn(ready(again)));
    }
    for stops in [false, true] {
        let (executor, data, left) = (order.executor(), Lender::default(), Cell::new(50));
        let outcome = executor.try_scope(async |scope| {
            respawn(scope, &data, &left);
            if stops {
                stop();
            }
        });
        assert_eq!(
            (outcome.is_err(), left.get(), executor.stats().live),
            (stops, 0, 0)
        );
    }
}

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

fn wakers_and_abort_handles_may_outlive_it(order: PolicyKind) {
    let (executor, kept) = (order.executor(), RefCell::new(Vec::new()));
    let data = Lender::default();
    let outcome = executor.try_scope(async |scope| {
        let task = scope.spawn(async {
            let _borrow = data.lend();
            let waker = own_waker().await;
            kept.borrow_mut().push(waker);
            pending::<()>().await
        });
        while kept.borrow().is_empty() {
            yield_now().await;
        }
        let handles = (task.abort_handle(), task.task());
        task.abort();
        forget(task);
        handles
    });
    drop(data);
    let (abort, task) = outcome.unwrap();
    let next = executor.spawn(yield_now());
    kept.take().into_iter().for_each(std::task::Waker::wake);
    abort.abort();
    task.set_rank(1);
    assert!(abort.is_finished() && executor.block_on(next).is_ok());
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

#[test]
fn a_futures_destructor_can_still_read_its_childs_result() {
    let seen = Cell::new(0);
    let outcome = Executor::new().try_scope(async |scope| {
        let (child, seen) = (scope.spawn(ready(Box::new(7))), &seen);
        let read = on_drop(move || seen.set(*crate::support::outcome(child).unwrap()));
        scope.spawn(holding(read, pending::<()>()));
    });
    assert!(outcome.is_err());
    assert_eq!(seen.get(), 7);
}

#[test]
fn exit_fails_a_scoped_task_and_the_body_with_the_remedy() {
    let error = scope(async |scope| {
        scope
            .spawn(async {
                exit::<()>(()).await;
            })
            .await
    })
    .unwrap_err();
    assert!(error.is_panic());
    assert_says(error, &["scoped task", "return the value", file!()]);
    let in_body = panic_of(|| scope(async |_| exit(()).await));
    assert_says(in_body.text, &["body of a scope"]);
    assert_eq!(
        scope(
            async |_| spawn(async { if true { exit(7).await } else { 0 } })
                .await
                .unwrap()
        ),
        7
    );
}

#[test]
fn a_scoped_task_has_a_name_a_lane_and_its_line_in_dumps() {
    let lane = Lane::new(policy::Lifo);
    scope(async |scope| {
        let builder = task::Builder::new()
            .name("reader")
            .lane(&lane)
            .priority(9)
            .rank(3);
        let (task, line) = (builder.spawn_scoped(scope, pending::<()>()), line!());
        let (joiner, joiner_line) = (scope.spawn(task), line!());
        yield_now().await;
        let dump = dump();
        let [main, reader, second] = dump.tasks() else {
            panic!("{dump}")
        };
        assert_eq!((main.id, main.location.file()), (current().id(), file!()));
        assert_eq!(
            (reader.name.as_deref(), reader.lane, reader.priority),
            (Some("reader"), 1, 9)
        );
        assert_eq!(
            (reader.location.line(), second.location.line()),
            (line, joiner_line)
        );
        assert_eq!(
            (second.id, &second.waits[..]),
            (joiner.id(), &[Wait::Task(reader.id)][..])
        );
        scope.abort_all();
    });
}

#[test]
fn a_guard_aborts_unless_it_is_undone() {
    scope(async |scope| {
        let aborted = scope.spawn(pending::<()>()).abort_on_drop();
        let watch = aborted.abort_handle();
        drop(aborted);
        let kept = scope.spawn(ready(6)).abort_on_drop().into_inner();
        assert_eq!(
            kept.await.unwrap() + scope.spawn(ready(1)).abort_on_drop().await.unwrap(),
            7
        );
        assert!(watch.is_finished());
    });
}

#[test]
fn max_tasks_refuses_a_scoped_task_at_the_callers_line() {
    let executor = Executor::builder().max_tasks(1).build();
    let line = line!() + 2;
    let refused = panic_of(|| {
        executor.scope(async |scope| drop((scope.spawn(ready(1)), scope.spawn(ready(2)))))
    });
    refused.assert_at(line);
    assert_eq!(executor.stats().live, 0);
}

#[test]
fn the_free_function_reports_what_dropping_the_other_tasks_uncovers() {
    let bomb = on_drop(|| resume_unwind(Box::new("at the end")));
    let run = || scope(async |_| drop(spawn(holding(bomb, pending::<()>()))));
    assert_eq!(panic_of(run).text, "at the end");
}
