//! Aborts and changes of priority that reach a task in a queue, and abort handles.

use std::future::pending;
use std::sync::mpsc;

use fred_executor::pool::{self, AbortHandle, JoinHandle, Order, Pool, TaskBuilder};
use fred_executor::{RunError, Task, current, yield_now};
use futures::FutureExt;
use futures::channel::oneshot;
use static_assertions::assert_impl_all;

use crate::support::*;

assert_impl_all!(AbortHandle: Send, Sync, Clone, std::panic::UnwindSafe);

/// Keeps every worker busy at the default priority for good.
fn saturate(pool: &Pool) {
    let started = Counter::default();
    let spinners = 4 * pool.workers() as u64;
    for _ in 0..spinners {
        let started = started.clone();
        pool.spawn(async move {
            started.add();
            spin().await
        });
    }
    wait_until(|| started.get() == spinners);
}

#[track_caller]
fn expect_cancelled<T>(task: JoinHandle<T>) {
    wait_until(|| task.is_finished());
    assert!(task.join().is_err_and(|error| error.is_cancelled()));
}

#[test]
fn an_abort_reaches_a_queued_or_waiting_task_below_busy_priorities() {
    for order in ORDERS {
        for workers in [1, 3] {
            let pool = pool_in(order, workers);
            let waiting = at(1).spawn_on(pending::<()>(), &pool);
            at(0).spawn_on(async {}, &pool).join().unwrap();
            saturate(&pool);
            let in_inbox = at(1).spawn_on(pending::<()>(), &pool);
            let on_worker = pool.spawn(async { [at(1).spawn(pending::<()>())] });
            let [on_worker] = on_worker.join().unwrap();
            for task in [waiting, in_inbox, on_worker] {
                task.abort();
                expect_cancelled(task);
            }
        }
    }
}

#[test]
fn an_abort_reaches_a_task_that_is_buried_in_a_stack() {
    pool_in(Order::Lifo, 1).run(async {
        let buried = pool::spawn(pending::<()>());
        pool::spawn(hand_steps_to(128));
        yield_now().await;
        buried.abort();
        assert!(buried.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn an_abort_reaches_a_low_task_that_a_blocked_worker_holds() {
    let pool = pool(2);
    saturate(&pool);
    pool.run(async {
        let low = at(1).spawn(pending::<()>());
        low.abort();
        expect_cancelled(low);
    });
}

#[test]
fn an_abort_keeps_the_order_of_the_other_tasks() {
    for (order, expected) in [(Order::Fifo, [1, 2, 4, 5]), (Order::Lifo, [5, 4, 2, 1])] {
        let log = Log::default();
        let children = [1, 2, 3, 4, 5].map(|child| log.later(child));
        pool_in(order, 1).run(async {
            let tasks = children.map(pool::spawn);
            tasks[2].abort();
            futures::future::join_all(tasks).await;
        });
        assert_eq!(log.entries(), expected);
    }
}

/// Starts a task of priority 1 that ends when it is woken, and waits until it has suspended.
fn low_waiter(pool: &Pool) -> (JoinHandle<()>, Task, oneshot::Sender<()>) {
    let ((tell, told), (wake, woken)) = (mpsc::channel(), oneshot::channel());
    let waiter = async move {
        tell.send(current()).unwrap();
        woken.await.unwrap()
    };
    let handle = at(1).spawn_on(waiter, pool);
    at(0).spawn_on(async {}, pool).join().unwrap();
    (handle, told.recv().unwrap(), wake)
}

#[test]
fn a_raised_priority_reaches_a_task_that_is_queued_or_waiting() {
    for is_queued in [true, false] {
        let pool = pool(1);
        let (handle, task, wake) = low_waiter(&pool);
        saturate(&pool);
        if is_queued {
            wake.send(()).unwrap();
            task.set_priority(200);
        } else {
            task.set_priority(200);
            pool.spawn(yield_now()).join().unwrap();
            wake.send(()).unwrap();
        }
        wait_until(|| handle.is_finished());
        handle.join().unwrap();
    }
}

#[test]
fn an_abort_handle_works_with_and_without_the_join_handle() {
    let (pool, drops) = (pool(2), Counter::default());
    let [kept, detached] = [(); 2].map(|()| pool.spawn(hold(drops.on_drop())));
    let buttons = [kept.abort_handle(), detached.abort_handle().clone()];
    assert_eq!(
        [kept.id(), detached.id()],
        buttons.each_ref().map(AbortHandle::id)
    );
    drop(detached);
    assert!(!buttons.iter().any(AbortHandle::is_finished));
    buttons.iter().for_each(AbortHandle::abort);
    wait_until(|| buttons.iter().all(AbortHandle::is_finished));
    assert_eq!(drops.get(), 2);
    expect_cancelled(kept);
}

#[test]
fn an_abort_handle_agrees_with_the_join_handle_whenever_it_is_made() {
    let (pool, results) = (pool(1), Counter::default());
    for round in 0..3000 {
        let result = results.on_drop();
        let task = pool.spawn(async { result });
        (0..round % 200).for_each(|_| std::hint::spin_loop());
        let button = task.abort_handle();
        if round % 2 == 0 {
            drop(task);
        } else {
            wait_until(|| task.is_finished());
            assert!(button.is_finished());
            button.abort();
            task.join().unwrap();
        }
        wait_until(|| button.is_finished() && results.get() == round + 1);
    }
}

#[test]
fn making_an_abort_handle_does_not_lose_the_joiners_wake_up() {
    pool(1).run(async {
        let mut task = pool::spawn(pending::<()>());
        assert!(futures::poll!(&mut task).is_pending());
        task.abort_handle().abort();
        let mut has_waited = false;
        let wait_once =
            |_: &mut std::task::Context<'_>| match std::mem::replace(&mut has_waited, true) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            };
        std::future::poll_fn(wait_once).await;
        assert!(task.now_or_never().unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn an_abort_handle_hides_no_unread_panic_and_outlives_its_pool() {
    let running = pool(1).start(pending::<()>());
    let spawner = pool::Spawner::clone(&running);
    let button = running.spawn(async { throw("unread") }).abort_handle();
    assert!(matches!(
        running.try_join().0,
        Err(RunError::UnobservedPanic(_))
    ));
    let late = TaskBuilder::new()
        .spawn_on(async {}, &spawner)
        .abort_handle();
    for button in [button, late] {
        button.abort();
        assert!(button.is_finished());
    }
}

/// A worker that goes through its queues for aborted tasks hides the others from an idle worker.
#[test]
fn aborts_strand_none_of_the_tasks_that_were_queued_with_them() {
    for order in ORDERS {
        let pool = pool_in(order, 2);
        for round in 0..400 {
            let other_worker = block_a_worker(&pool);
            let spawner = pool.spawn(async move {
                let tasks = (0..1 << (round % 12)).map(|_| at(200).spawn(pending::<()>()));
                Vec::from_iter(tasks).iter().for_each(JoinHandle::abort);
                let survivor = at(200).spawn(async {});
                drop(other_worker);
                survivor.await.unwrap();
            });
            wait_until(|| spawner.is_finished());
        }
    }
}
