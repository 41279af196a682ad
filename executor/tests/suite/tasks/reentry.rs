//! Destructors, wakers and policies that call back into the executor, and state left by one run
//! for the next.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use fred_executor::policy::{self, Policy, Ready};
use fred_executor::{Executor, JoinHandle, Lane, RunError, spawn, yield_now};

use crate::support::on_drop;

/// Runs the newest task first, and owns a `T`.
struct Stack<T>(Vec<Ready>, T);

impl<T: 'static> Policy for Stack<T> {
    fn push(&mut self, task: Ready) {
        self.0.push(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.0.pop()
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

/// Runs `test` on an executor that a failure leaks, so that a broken one cannot abort the others.
fn with_executor(test: impl FnOnce(&Executor)) {
    let executor = std::mem::ManuallyDrop::new(Executor::new());
    test(&executor);
    drop(std::mem::ManuallyDrop::into_inner(executor));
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

#[test]
fn the_result_of_a_lanes_last_task_may_spawn_as_it_is_dropped() {
    with_executor(|executor| {
        let (log, _guard) = (Log::default(), executor.enter());
        let entry = log.add(1);
        let result = on_drop(move || drop(spawn(entry)));
        Lane::new(policy::Fifo).spawn(std::future::ready(result));
        executor.run_until_stalled().unwrap();
        assert_eq!((log.entries(), executor.stats().live), (vec![1], 0));
    });
}

#[test]
fn a_lanes_policy_may_spawn_as_it_is_dropped() {
    with_executor(|executor| {
        let (log, _guard) = (Log::default(), executor.enter());
        let entry = log.add(1);
        Lane::new(Stack(Vec::new(), on_drop(move || drop(spawn(entry))))).spawn(async {});
        executor.run_until_stalled().unwrap();
        assert_eq!((log.entries(), executor.stats().live), (vec![1], 0));
    });
}

#[test]
fn a_waker_may_spawn_when_a_lanes_last_task_ends() {
    struct Spawns;
    impl Wake for Spawns {
        fn wake(self: Arc<Self>) {
            spawn(async {});
        }
    }
    with_executor(|executor| {
        let _guard = executor.enter();
        let mut task = Lane::new(policy::Fifo).spawn(async {});
        let waker = Waker::from(Arc::new(Spawns));
        assert!(
            Pin::new(&mut task)
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        executor.run_until_stalled().unwrap();
        assert_eq!((executor.stats().spawned, executor.stats().live), (2, 0));
    });
}

#[test]
fn an_abort_handle_sees_the_end_of_a_task_whose_lanes_policy_held_its_handle() {
    let (executor, held) = (Executor::new(), Rc::new(Cell::new(None)));
    let _guard = executor.enter();
    let task = Lane::new(Stack(Vec::new(), Rc::clone(&held))).spawn(pending::<()>());
    let abort = task.abort_handle();
    held.set(Some(task));
    drop(held);
    abort.abort();
    executor.run_all().unwrap();
    assert!(abort.is_finished());
}

#[cfg(feature = "time")]
#[test]
fn tick_keeps_to_max_in_flight() {
    let (executor, log) = (Executor::new(), Log::default());
    let _guard = executor.enter();
    let lane = Lane::new(policy::Fifo).max_in_flight(2);
    for number in 0..10 {
        let entry = log.add(number);
        lane.spawn(async {
            entry.await;
            fred_executor::time::sleep(std::time::Duration::from_secs(3600)).await;
        });
    }
    executor.tick().unwrap();
    assert_eq!(log.entries(), [0, 1]);
}

#[cfg(feature = "time")]
#[test]
fn an_inner_executor_may_advance_the_clock_of_the_task_that_runs_it() {
    use fred_executor::time::{Clock, sleep};
    let second = std::time::Duration::from_secs(1);
    let executor = Rc::new(Executor::builder().clock(Clock::Manual).build());
    let outer = Rc::downgrade(&executor);
    let task = executor.spawn(async move {
        let advance = async {
            let outer = outer.upgrade().unwrap();
            Executor::new().block_on(async { outer.advance(second) });
        };
        futures::join!(sleep(second), advance);
    });
    executor.run_until_stalled().unwrap();
    assert!(task.is_finished());
}

#[test]
fn depth_first_keeps_spawn_order_after_a_run_that_left_tasks() {
    let executor = Executor::builder().policy(policy::DepthFirst).build();
    let log = Log::default();
    executor.run(async {
        let first = spawn(async {});
        (0..5).for_each(|_| drop(spawn(async {})));
        first.await.unwrap();
    });
    (0..3).for_each(|number| drop(executor.spawn(log.add(number))));
    executor.run_all().unwrap();
    assert_eq!(log.entries(), [0, 1, 2]);
}

#[test]
fn aborting_many_tasks_keeps_a_policys_order_among_the_rest() {
    let executor = Executor::builder().policy(Stack(Vec::new(), ())).build();
    let log = Log::default();
    (0..3).for_each(|number| drop(executor.spawn(log.add(number))));
    executor.block_on(async {
        (0..2000).for_each(|_| spawn(async {}).abort());
    });
    executor.run_all().unwrap();
    assert_eq!(log.entries(), [2, 1, 0]);
}

#[test]
fn a_task_that_the_host_wakes_runs_before_one_that_it_spawns_later() {
    let (executor, log) = (Executor::new(), Log::default());
    let (send, receive) = futures::channel::oneshot::channel();
    let entry = log.add(0);
    executor.spawn(async {
        receive.await.unwrap();
        entry.await;
    });
    executor.run_until_stalled().unwrap();
    send.send(()).unwrap();
    executor.spawn(log.add(1));
    executor.run_all().unwrap();
    assert_eq!(log.entries(), [0, 1]);
}

#[test]
fn a_policy_set_on_a_lane_that_then_ends_may_panic_as_it_is_dropped() {
    let executor = Executor::new();
    let outcome: Result<(), RunError> = executor.try_block_on(async {
        let lane = Lane::new(policy::Fifo);
        lane.spawn(async {}).await.unwrap();
        lane.set_policy(Stack(Vec::new(), on_drop(|| panic!("in a policy's drop"))));
        drop(lane);
        yield_now().await;
    });
    outcome.unwrap();
}

#[test]
fn a_policy_set_after_the_executor_is_gone_is_dropped() {
    let (executor, alive) = (Executor::new(), Rc::new(()));
    let lane = Lane::new(policy::Fifo);
    let task = executor.block_on(async { Some(lane.spawn(async {})) });
    drop(executor);
    lane.set_policy(Stack(Vec::new(), (task, Rc::clone(&alive))));
    drop(lane);
    assert_eq!(Rc::strong_count(&alive), 1);
}

#[test]
fn a_guard_dropped_inside_a_run_leaves_no_executor_current() {
    let executor = Executor::new();
    let guard = executor.enter();
    let misuse = std::panic::AssertUnwindSafe(|| executor.block_on(async { drop(guard) }));
    let refused = std::panic::catch_unwind(misuse).is_err();
    let still_current = std::panic::catch_unwind(fred_executor::stats).is_ok();
    assert!(refused || !still_current);
}

#[test]
fn a_large_future_runs_on_a_small_stack_however_it_is_spawned() {
    fn large() -> impl Future<Output = u8> + Send {
        let bytes = [7; 256 * 1024];
        poll_fn(move |_| Poll::Ready(bytes[9]))
    }
    let ways: [fn(&Executor); 6] = [
        |executor| drop(executor.spawn(large())),
        |executor| drop(executor.try_spawn(large())),
        |_| drop(fred_executor::task::Builder::new().spawn(large())),
        |_| drop(Lane::new(policy::Fifo).spawn(large())),
        |_| drop(Lane::new(policy::Fifo).try_spawn(large())),
        |executor| drop(executor.spawner().spawn(large())),
    ];
    for way in ways {
        let thread = std::thread::Builder::new()
            .stack_size(2 << 20)
            .spawn(move || {
                let executor = Executor::new();
                let _guard = executor.enter();
                way(&executor);
                executor.run_until_stalled().unwrap();
                executor.stats().polls
            });
        assert_eq!(thread.unwrap().join().unwrap(), 1);
    }
}
