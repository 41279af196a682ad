//! Dropping an executor, and the end of `run`.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use fred_executor::{Executor, JoinHandle, spawn};
use futures::channel::oneshot;

use crate::support::{
    Counter, Log, PolicyKind, assert_cancelled, holding, on_drop, outcome, panic_of, spawn_sleeper,
    unobserved,
};

under_every_policy!(
    a_huge_chain_of_handles_is_dropped_without_recursion,
    a_huge_chain_of_channels_is_dropped_without_recursion,
    a_long_chain_of_unread_results_is_dropped_without_recursion,
    destructors_spawn_wake_and_abort_at_shutdown,
    a_panic_in_one_destructor_does_not_spare_the_rest,
    two_tasks_that_join_each_other_are_freed,
    an_executor_in_a_thread_local_ends_with_its_thread,
    // These leak on purpose, which the leak checker would report.
    #[cfg(not(fred_no_recycle))]
    forgetting_a_handle_or_a_guard_only_leaks,
);

fn a_huge_chain_of_handles_is_dropped_without_recursion(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let mut last = executor.spawn(drops.parked());
    for _ in 1..order.huge() {
        let guard = drops.guard();
        last = executor.spawn(async move {
            let _guard = guard;
            last.await.unwrap();
        });
    }
    executor.run_until_stalled().unwrap();
    drop(executor);
    assert_eq!(drops.get(), order.huge());
    assert_cancelled(outcome(last));
}

fn a_huge_chain_of_channels_is_dropped_without_recursion(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let (_first, mut previous) = oneshot::channel::<()>();
    for _ in 0..order.huge() {
        let (send, next) = oneshot::channel();
        let (receive, guard) = (std::mem::replace(&mut previous, next), drops.guard());
        executor.spawn(async move {
            let _guard = guard;
            receive.await.unwrap();
            send.send(()).unwrap();
        });
    }
    executor.run_until_stalled().unwrap();
    drop(executor);
    assert_eq!(drops.get(), order.huge());
}

fn a_long_chain_of_unread_results_is_dropped_without_recursion(order: PolicyKind) {
    struct Link<G> {
        _previous: Option<JoinHandle<Link<G>>>,
        _guard: G,
    }
    let (executor, drops) = (order.executor(), Counter::default());
    let mut last = None;
    for _ in 0..50_000 {
        last = Some(executor.spawn(std::future::ready(Link {
            _previous: last,
            _guard: drops.guard(),
        })));
    }
    executor.spawn(holding(last, pending::<()>()));
    executor.run_until_stalled().unwrap();
    drop(executor);
    assert_eq!(drops.get(), 50_000);
}

fn destructors_spawn_wake_and_abort_at_shutdown(order: PolicyKind) {
    let endings: [fn(Executor); 4] = [
        drop,
        |executor| executor.run(async {}),
        |executor| {
            assert_eq!(
                panic_of(|| executor.run(async { panic!("main") })).text,
                "main"
            )
        },
        |executor| {
            let unwinding = panic_of(move || {
                let _dropped_while_unwinding = executor;
                panic!("host");
            });
            assert_eq!(unwinding.text, "host");
        },
    ];
    for end in endings {
        let (executor, drops) = (order.executor(), Counter::default());
        let (sleeper, waker) = spawn_sleeper(&executor, &Counter::default());
        let (late_handles, polled) = (Log::new(), Log::new());
        let (handles, late) = (
            late_handles.clone(),
            holding(drops.guard(), polled.record(())),
        );
        let busy_destructor = on_drop(move || {
            waker.wake();
            sleeper.abort();
            let spawns_again = on_drop(move || drop(spawn(late)));
            handles.push(spawn(holding(spawns_again, async {})));
        });
        executor.spawn(holding(busy_destructor, pending::<()>()));
        end(executor);
        assert_eq!((drops.get(), polled.take().len()), (1, 0));
        assert_cancelled(outcome(late_handles.take().remove(0)));
    }
}

fn a_panic_in_one_destructor_does_not_spare_the_rest(order: PolicyKind) {
    let drops = Counter::default();
    let loaded = || {
        let executor = order.executor();
        for _ in 0..3 {
            executor.spawn(drops.parked());
            executor.spawn(holding(on_drop(|| panic!("boom")), pending::<()>()));
        }
        executor
    };
    assert_eq!(loaded().shutdown().unwrap_err().others().len(), 2);
    assert_eq!(drops.get(), 3);

    let executor = order.executor();
    executor.spawn(holding(on_drop(|| panic!("boom")), pending::<()>()));
    executor.spawn(drops.parked());
    assert_eq!(unobserved(executor.try_run(async {})), "boom");
    assert_eq!(drops.get(), 4);
}

fn two_tasks_that_join_each_other_are_freed(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    let other = Rc::new(Cell::new(None::<JoinHandle<()>>));
    let shared = other.clone();
    let first = async move { shared.take().unwrap().await.unwrap() };
    let first = executor.spawn(holding(drops.guard(), first));
    let second = holding(drops.guard(), async { first.await.unwrap() });
    other.set(Some(executor.spawn(second)));
    executor.run_until_stalled().unwrap();
    assert_eq!(executor.stats().live, 2);
    drop(executor);
    assert_eq!((drops.get(), Rc::strong_count(&other)), (2, 1));
}

fn an_executor_in_a_thread_local_ends_with_its_thread(order: PolicyKind) {
    thread_local! {
        static EXECUTOR: RefCell<Option<Executor>> = const { RefCell::new(None) };
        static HANDLE: Cell<Option<JoinHandle<()>>> = const { Cell::new(None) };
    }
    // Locals are destroyed in an order that follows their first use, so try both.
    for used_before_the_library in [true, false] {
        let token = Arc::new(());
        let held = token.clone();
        let worker = thread::spawn(move || {
            if used_before_the_library {
                HANDLE.set(None);
                EXECUTOR.set(None);
            }
            let executor = order.executor();
            let (sleeper, waker) = spawn_sleeper(&executor, &Counter::default());
            let busy_destructor = on_drop(move || {
                waker.wake();
                sleeper.abort();
                spawn(holding(held, async {}));
            });
            let handle = executor.spawn(holding(busy_destructor, pending()));
            executor.run_until_stalled().unwrap();
            EXECUTOR.set(Some(executor));
            HANDLE.set(Some(handle));
        });
        worker.join().unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

#[cfg(not(fred_no_recycle))]
fn forgetting_a_handle_or_a_guard_only_leaks(order: PolicyKind) {
    use std::mem::forget;

    let (executor, drops) = (order.executor(), Counter::default());
    forget(executor.spawn(async { String::from("never read") }));
    forget(executor.spawn(drops.parked()).abort_on_drop());
    forget(executor.enter());
    executor.run_until_stalled().unwrap();
    drop(executor);
    assert_eq!(drops.get(), 1);

    // The forgotten guard may still name the dead executor. Spawning there must fail cleanly.
    let late = std::panic::catch_unwind(|| fred_executor::try_spawn(async {}).ok());
    if let Ok(Some(handle)) = late {
        assert_cancelled(outcome(handle));
    }
    assert_eq!(order.run(async { spawn(async { 1 }).await }).unwrap(), 1);
}

#[test]
fn a_task_may_own_the_last_reference_to_another_executor() {
    let (outer, inner, drops) = (Executor::new(), Executor::new(), Counter::default());
    inner.spawn(drops.parked());
    outer.spawn(holding(inner, drops.parked()));
    drop(outer);
    assert_eq!(drops.get(), 2);
}
