//! Destructors, wakers and policies that call back into the executor, and state left by one run
//! for the next.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::task::Poll;

use fred_executor::{Executor, JoinHandle, spawn};

struct OnDrop<F: FnOnce()>(Option<F>);

fn on_drop<F: FnOnce()>(act: F) -> OnDrop<F> {
    OnDrop(Some(act))
}

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

#[derive(Clone, Default)]
struct Log(Rc<RefCell<Vec<u32>>>);

impl Log {
    /// A future that adds `entry`.
    fn add(&self, entry: u32) -> impl Future<Output = ()> + use<> {
        let log = self.clone();
        async move { log.0.borrow_mut().push(entry) }
    }

    fn entries(&self) -> Vec<u32> {
        self.0.borrow().clone()
    }
}

#[test]
fn a_future_may_drop_its_own_handle_as_it_is_dropped() {
    let (executor, alive) = (Executor::new(), Rc::new(()));
    let own = Rc::new(Cell::new(None::<JoinHandle<()>>));
    let held = (Rc::clone(&own), Rc::clone(&alive));
    let task = executor.spawn(async move {
        let _held = held;
        pending().await
    });
    task.abort();
    own.set(Some(task));
    drop(own);
    executor.run_all().unwrap();
    assert_eq!(Rc::strong_count(&alive), 1);
}

#[test]
fn a_result_may_run_and_then_drop_its_executor_as_it_is_dropped() {
    let (executor, log) = (Rc::new(Executor::new()), Log::default());
    let (last, entry) = (Rc::clone(&executor), log.add(1));
    let result = on_drop(move || last.run(async { spawn(entry).await.unwrap() }));
    let task = executor.spawn(std::future::ready(result));
    executor.run_all().unwrap();
    drop(executor);
    drop(task);
    assert_eq!(log.entries(), [1]);
}

#[test]
fn a_task_named_after_its_executor_is_gone_touches_no_stranger() {
    let handle = Executor::new().spawn(pending::<()>());
    let executor = Executor::new();
    let stranger = executor.spawn(async { fred_executor::current().priority() });
    handle.task().set_priority(1);
    handle.abort_handle().abort();
    assert_eq!(executor.block_on(stranger).unwrap(), 128);
}

#[test]
fn an_inner_executor_may_wake_the_task_that_runs_it() {
    let (executor, mut polled) = (Executor::new(), false);
    let task = executor.spawn(poll_fn(move |cx| {
        if std::mem::replace(&mut polled, true) {
            return Poll::Ready(());
        }
        Executor::new().block_on(async { cx.waker().wake_by_ref() });
        Poll::Pending
    }));
    executor.run_until_stalled().unwrap();
    assert!(task.is_finished());
}
