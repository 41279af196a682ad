//! Tasks that borrow. The data that they borrow is on the heap, and their destructors read it, so
//! that AddressSanitizer sees any that outlives its scope.

use std::cell::{Cell, RefCell};
use std::future::{pending, ready};
use std::panic::resume_unwind;
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::thread;

use fred_executor::diagnostics::Wait;
use fred_executor::interrupt::{self, Signal};
use fred_executor::task::{ScopedAbortOnDrop, ScopedJoinHandle};
use fred_executor::{
    Executor, Lane, OnPanic, RunError, Scope, current, dump, exit, policy, scope, spawn, stop,
    task, yield_now,
};
use static_assertions::assert_not_impl_any;

use crate::support::{
    Counter, PolicyKind, assert_cancelled, assert_says, holding, on_drop, outcome, own_waker,
    panic_of, unobserved, until,
};

assert_not_impl_any!(Scope<'static, 'static>: Send, Sync, Clone);
assert_not_impl_any!(ScopedJoinHandle<'static, u8>: Send, Sync, Clone);
assert_not_impl_any!(ScopedAbortOnDrop<'static, u8>: Send, Sync, Clone);

under_every_policy!(
    a_tree_borrows_its_input,
    it_waits_for_detached_tasks_and_leaves_the_others,
    abort_all_ends_a_search_and_spares_the_rest,
    however_it_ends_every_future_and_result_is_dropped,
    a_destructor_may_spawn_again,
    a_panic_in_a_task_or_a_destructor_is_reported,
    wakers_and_abort_handles_may_outlive_it,
    another_thread_may_wake_and_abort_while_it_ends,
    results_that_hold_their_own_handles_are_dropped,
    it_ends_the_tasks_that_a_lane_holds_back,
    the_bodys_destructors_may_spawn,
);

/// As `mem::forget`, but the leak checker can still reach the value, and so does not report it.
fn forget<T>(value: T) {
    static FORGOTTEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let address = Box::into_raw(Box::new(value)).expose_provenance();
    FORGOTTEN.lock().unwrap().push(address);
}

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
            self.0.get() == 0 || thread::panicking(),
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
                    "fail" => interrupt::fail("on purpose").await,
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
    kept.take().into_iter().for_each(Waker::wake);
    abort.abort();
    task.set_rank(1);
    assert!(abort.is_finished() && executor.block_on(next).is_ok());
}

fn another_thread_may_wake_and_abort_while_it_ends(order: PolicyKind) {
    let (executor, is_over) = (order.executor(), AtomicBool::new(false));
    let remotes = Mutex::new(Vec::<(Waker, task::AbortHandle)>::new());
    thread::scope(|threads| {
        let _end = on_drop(|| is_over.store(true, Relaxed));
        threads.spawn(|| {
            while !is_over.load(Relaxed) {
                for (waker, abort) in &*remotes.lock().unwrap() {
                    waker.wake_by_ref();
                    abort.abort();
                }
                thread::yield_now();
            }
        });
        for _ in 0..20 {
            let (data, waker) = (Lender::default(), Cell::new(None));
            let stopped = executor.try_scope(async |scope| {
                let task = scope.spawn(holding(data.lend(), async {
                    waker.set(Some(own_waker().await));
                    pending::<()>().await
                }));
                let waker = loop {
                    match waker.take() {
                        Some(waker) => break waker,
                        None => yield_now().await,
                    }
                };
                remotes.lock().unwrap().push((waker, task.abort_handle()));
                stop();
            });
            assert!(matches!(stopped, Err(RunError::Stopped)));
            drop(data);
            // This one is likely to take the slot that the other thread still aims at.
            executor.block_on(executor.spawn(yield_now())).unwrap();
        }
    });
    let remotes = remotes.into_inner().unwrap();
    assert!(remotes.iter().all(|(_, abort)| abort.is_finished()));
}

fn results_that_hold_their_own_handles_are_dropped(order: PolicyKind) {
    struct Link<'s>(
        Rc<Cell<Option<ScopedJoinHandle<'s, Self>>>>,
        &'s Cell<usize>,
    );
    impl Drop for Link<'_> {
        fn drop(&mut self) {
            drop(self.0.take());
            self.1.update(|drops| drops + 1);
        }
    }
    for length in [1, 2, 10_000] {
        let (executor, drops) = (order.executor(), Box::new(Cell::new(0)));
        executor.scope(async |scope| {
            let last = Rc::new(Cell::new(None));
            let mut next = Rc::clone(&last);
            for _ in 1..length {
                next = Rc::new(Cell::new(Some(scope.spawn(ready(Link(next, &drops))))));
            }
            last.set(Some(scope.spawn(ready(Link(next, &drops)))));
        });
        assert_eq!(drops.get(), length);
    }
}

fn it_ends_the_tasks_that_a_lane_holds_back(order: PolicyKind) {
    let (executor, data) = (order.executor(), Lender::default());
    let paused = Lane::new(order.policy());
    let narrow = Lane::new(order.policy()).max_in_flight(1);
    let stuck = executor.try_scope(async |scope| {
        for lane in [&paused, &narrow].repeat(3) {
            let builder = task::Builder::new().lane(lane);
            builder.spawn_scoped(scope, holding(data.lend(), pending::<()>()));
        }
        paused.pause();
    });
    assert_says(stuck.unwrap_err(), &["deadlock", "paused"]);
    drop(data);
    executor.block_on(async {
        paused.resume();
        for lane in [&paused, &narrow] {
            lane.spawn(yield_now()).await.unwrap();
        }
    });
    assert_eq!(executor.stats().live, 0);
}

fn the_bodys_destructors_may_spawn(order: PolicyKind) {
    for ending in ["return", "panic", "stop"] {
        let (executor, data, ran) = (order.executor(), Lender::default(), Cell::new(false));
        let run = || {
            executor.try_scope(async |scope| {
                let _local = on_drop(|| {
                    scope.spawn(holding(data.lend(), async { ran.set(true) }));
                });
                match ending {
                    "panic" => resume_unwind(Box::new("in the body")),
                    "stop" => {
                        stop();
                        pending().await
                    }
                    _ => {}
                }
            })
        };
        match ending {
            "panic" => drop(panic_of(run)),
            _ => assert_eq!(run().is_ok(), ending == "return"),
        }
        assert_eq!((ran.get(), executor.stats().live), (ending == "return", 0));
    }
}

#[test]
fn a_handle_whose_result_the_scope_has_dropped_says_cancelled() {
    struct Reader<'s>(Rc<Cell<Option<ScopedJoinHandle<'s, Self>>>>);
    impl Drop for Reader<'_> {
        fn drop(&mut self) {
            assert_cancelled(outcome(self.0.take().unwrap()));
        }
    }
    scope(async |scope| {
        let own = Rc::new(Cell::new(None));
        own.set(Some(scope.spawn(ready(Reader(Rc::clone(&own))))));
    });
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
fn a_destructor_cannot_run_the_executor_while_the_scope_ends() {
    let (executor, data) = (Executor::new(), Lender::default());
    let refused = executor.try_scope(async |scope| {
        let nested = on_drop(|| executor.scope(async |_| {}));
        let run = on_drop(|| executor.run(async {}));
        forget((scope.spawn(ready(nested)), scope.spawn(ready(run))));
        forget(scope.spawn(ready(data.lend())));
    });
    assert_says(
        refused.unwrap_err(),
        &["`scope` was called from", "`run` was called from"],
    );
}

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

#[test]
fn a_futures_destructor_can_still_read_its_childs_result() {
    let seen = Cell::new(0);
    let outcome = Executor::new().try_scope(async |scope| {
        let (child, seen) = (scope.spawn(ready(Box::new(7))), &seen);
        let read = on_drop(move || seen.set(*outcome(child).unwrap()));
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

#[test]
fn at_max_tasks_a_scope_gives_the_future_back() {
    let number = 7;
    let executor = Executor::builder().max_tasks(1).build();
    let doubled = executor.scope(async |scope| {
        let first = scope.try_spawn(async { number }).unwrap();
        let refused = scope.try_spawn(async { number }).unwrap_err();
        first.await.unwrap() + scope.spawn(refused.into_future()).await.unwrap()
    });
    assert_eq!(doubled, 14);
}
