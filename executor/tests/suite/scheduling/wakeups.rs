//! Wakers are right from any thread, at any time.

use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use fred_executor::{spawn, yield_now};
use futures::channel::oneshot;

use crate::support::{
    Counter, Log, PolicyKind, holding, on_drop, outcome, own_waker, park, spawn_sleeper, until,
};

under_every_policy!(
    two_threads_count_and_wake_one_task,
    a_thread_wakes_many_tasks_while_it_holds_their_lock,
    a_task_wakes_itself_and_then_parks_the_thread,
    a_remote_wake_survives_a_task_that_parks_the_thread,
    one_stalled_run_finishes_a_parent_and_its_yielding_child,
    many_wakes_before_a_poll_cause_one_poll,
    a_waker_outlives_its_task_and_its_executor,
    a_task_that_wakes_itself_as_it_ends_is_not_polled_again,
    remote_wakes_race_with_the_executors_drop,
    a_remote_wake_is_served_beside_an_endless_yielder,
    two_executors_on_two_threads_wake_each_other,
    a_root_waker_kept_from_an_earlier_call_is_harmless,
);

fn two_threads_count_and_wake_one_task(order: PolicyKind) {
    const EACH: usize = 20_000;
    let count = Arc::new(AtomicUsize::new(0));
    let counting = async move {
        let waker = own_waker().await;
        let threads = [(); 2].map(|()| {
            let (count, waker) = (count.clone(), waker.clone());
            thread::spawn(move || {
                for _ in 0..EACH {
                    // Relaxed, so that only the wake makes the count visible.
                    count.fetch_add(1, Ordering::Relaxed);
                    waker.wake_by_ref();
                }
            })
        });
        while count.load(Ordering::Relaxed) < 2 * EACH {
            park().await;
        }
        threads
    };
    for thread in order.run(async { spawn(counting).await.unwrap() }) {
        thread.join().unwrap();
    }
}

fn a_thread_wakes_many_tasks_while_it_holds_their_lock(order: PolicyKind) {
    let executor = order.executor();
    let (finished, wakers) = (Arc::new(Mutex::new(0)), Log::new());
    for _ in 0..10_000 {
        let (finished, wakers) = (finished.clone(), wakers.clone());
        executor.spawn(async move {
            wakers.push(own_waker().await);
            park().await;
            *finished.lock().unwrap() += 1;
        });
    }
    executor.run_until_stalled().unwrap();
    let wakers = wakers.take();
    thread::scope(|scope| {
        scope.spawn(|| {
            let _held = finished.lock().unwrap();
            wakers.into_iter().for_each(Waker::wake);
        });
        executor.run_all().unwrap();
    });
    assert_eq!(*finished.lock().unwrap(), 10_000);
}

/// Has `wake` wake the task, uses up the thread's park token, and waits to be polled again.
async fn wake_then_park_the_thread(wake: fn(Waker)) -> &'static str {
    wake(own_waker().await);
    thread::park_timeout(Duration::from_millis(1));
    park().await;
    "polled again"
}

fn assert_polled_again(order: PolicyKind, wake: fn(Waker)) {
    assert_eq!(order.run(wake_then_park_the_thread(wake)), "polled again");
    let as_a_task = order.run(async { spawn(wake_then_park_the_thread(wake)).await });
    assert_eq!(as_a_task.unwrap(), "polled again");
}

fn a_task_wakes_itself_and_then_parks_the_thread(order: PolicyKind) {
    assert_polled_again(order, Waker::wake);
}

fn a_remote_wake_survives_a_task_that_parks_the_thread(order: PolicyKind) {
    assert_polled_again(order, |waker| {
        thread::spawn(|| waker.wake()).join().unwrap()
    });
}

fn one_stalled_run_finishes_a_parent_and_its_yielding_child(order: PolicyKind) {
    let executor = order.executor();
    let parent = executor.spawn(async { spawn(yield_now()).await.is_ok() });
    executor.run_until_stalled().unwrap();
    assert!(outcome(parent).unwrap());
}

fn many_wakes_before_a_poll_cause_one_poll(order: PolicyKind) {
    let (executor, polls) = (order.executor(), Counter::default());
    let (_sleeper, waker) = spawn_sleeper(&executor, &polls);
    let wake_often = || (0..100).for_each(|_| waker.wake_by_ref());
    let ways: [&dyn Fn(); 3] = [
        &wake_often,
        &|| executor.block_on(async { wake_often() }),
        &|| thread::scope(|scope| drop(scope.spawn(wake_often))),
    ];
    for wake in ways {
        let before = polls.get();
        wake();
        executor.run_until_stalled().unwrap();
        assert_eq!(polls.get(), before + 1);
    }
}

fn a_waker_outlives_its_task_and_its_executor(order: PolicyKind) {
    let executor = order.executor();
    let stale = executor.block_on(executor.spawn(own_waker())).unwrap();
    let wake_everywhere = |executor: &fred_executor::Executor| {
        // An async block panics if it is polled after its end.
        let unjoined = executor.spawn(async { 1 });
        let polls = Counter::default();
        let (sleeper, _) = spawn_sleeper(executor, &polls);
        stale.wake_by_ref();
        executor.block_on(async { stale.wake_by_ref() });
        let sent = stale.clone();
        thread::spawn(|| sent.wake()).join().unwrap();
        executor.run_until_stalled().unwrap();
        assert!(!sleeper.is_finished() && polls.get() <= 4);
        assert_eq!(outcome(unjoined).unwrap(), 1);
    };
    wake_everywhere(&executor);
    drop(executor);
    stale.wake_by_ref();
    wake_everywhere(&order.executor());
}

fn a_task_that_wakes_itself_as_it_ends_is_not_polled_again(order: PolicyKind) {
    let executor = order.executor();
    for _ in 0..10 {
        executor.spawn(poll_fn(|cx| {
            cx.waker().wake_by_ref();
            Poll::Ready(())
        }));
    }
    executor.run_until_stalled().unwrap();
    assert_eq!(executor.stats().polls, 10);
}

fn remote_wakes_race_with_the_executors_drop(order: PolicyKind) {
    let (send, wakers) = mpsc::channel::<Waker>();
    let (start, dropped_on) = (Barrier::new(2), Log::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            for waker in wakers {
                start.wait();
                (0..20).for_each(|_| waker.wake_by_ref());
            }
        });
        for _ in 0..200 {
            let (executor, send, log) = (order.executor(), send.clone(), dropped_on.clone());
            let local = on_drop(move || log.push(thread::current().id()));
            executor.spawn(holding(local, async move {
                send.send(own_waker().await).unwrap();
                pending::<()>().await;
            }));
            executor.run_until_stalled().unwrap();
            start.wait();
        }
        drop(send);
    });
    assert_eq!(dropped_on.take(), [thread::current().id(); 200]);
}

fn a_remote_wake_is_served_beside_an_endless_yielder(order: PolicyKind) {
    let (executor, polls) = (order.executor(), Counter::default());
    let (_sleeper, waker) = spawn_sleeper(&executor, &polls);
    executor.block_on(async {
        thread::spawn(|| waker.wake()).join().unwrap();
        let before = executor.stats().polls;
        until(|| polls.get() == 2).await;
        assert!(executor.stats().polls - before <= 1_024);
    });
}

fn two_executors_on_two_threads_wake_each_other(order: PolicyKind) {
    use futures::{SinkExt, StreamExt};
    let (mut ask, questions) = futures::channel::mpsc::channel(0);
    let doubler = thread::spawn(move || {
        order.run(
            questions.for_each(|(n, reply): (u32, oneshot::Sender<u32>)| async move {
                reply.send(2 * n).unwrap();
            }),
        );
    });
    order.run(async move {
        for n in 0..300 {
            let (reply, answer) = oneshot::channel();
            ask.send((n, reply)).await.unwrap();
            assert_eq!(spawn(answer).await.unwrap(), Ok(2 * n));
        }
    });
    doubler.join().unwrap();
}

fn a_root_waker_kept_from_an_earlier_call_is_harmless(order: PolicyKind) {
    let executor = order.executor();
    let stale = executor.block_on(own_waker());
    stale.wake_by_ref();
    executor.run_until_stalled().unwrap();
    let waking = executor.spawn(async move { stale.wake() });
    executor.run_all().unwrap();
    assert!(executor.block_on(waking).is_ok());
}

/// Reads the scheduler's own record of the thread: `S` is asleep, and a spinning thread is `R`.
#[cfg(target_os = "linux")]
#[test]
fn an_idle_executor_sleeps_in_the_os() {
    let stat = std::fs::canonicalize("/proc/thread-self")
        .unwrap()
        .join("stat");
    let (send, receive) = oneshot::channel();
    let executor = fred_executor::Executor::new();
    let seen_asleep = executor.block_on(async {
        thread::spawn(move || {
            let asleep = (0..10_000).any(|_| {
                thread::sleep(Duration::from_millis(1));
                std::fs::read_to_string(&stat).unwrap().contains(") S ")
            });
            send.send(asleep).unwrap();
        });
        receive.await.unwrap()
    });
    assert!(seen_asleep);
    assert!(executor.stats().polls <= 2);
}
