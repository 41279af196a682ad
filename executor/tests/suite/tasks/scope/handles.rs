//! The handles and wakers of scoped tasks, which may be in use while the scope ends, or after.

use std::cell::{Cell, RefCell};
use std::future::{pending, ready};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::thread;

use fred_executor::task::{ScopedAbortOnDrop, ScopedJoinHandle};
use fred_executor::{RunError, scope, stop, task, yield_now};
use static_assertions::assert_not_impl_any;

use super::{Lender, forget};
use crate::support::{PolicyKind, assert_cancelled, holding, on_drop, outcome, own_waker};

assert_not_impl_any!(ScopedJoinHandle<'static, u8>: Send, Sync, Clone);
assert_not_impl_any!(ScopedAbortOnDrop<'static, u8>: Send, Sync, Clone);

under_every_policy!(
    wakers_and_abort_handles_may_outlive_it,
    another_thread_may_wake_and_abort_while_it_ends,
    results_that_hold_their_own_handles_are_dropped,
);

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
