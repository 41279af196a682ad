//! Running inside someone else's loop: `tick`, `run_until_stalled`, `run_for` and `on_work`.

use std::sync::{Arc, mpsc};
use std::task::Wake;
use std::thread;
use std::time::{Duration, Instant};

use fred_executor::{Executor, RunError, checkpoint, next_tick, spawn, stop, yield_now};

use crate::support::{
    Counter, Log, PolicyKind, RunCall, Wakes, boom, outcome, spawn_sleeper, unobserved,
};

under_every_policy!(
    tick_polls_each_ready_task_once,
    tick_leaves_new_work_for_the_next_call,
    next_tick_waits_for_the_hosts_next_call,
    run_for_returns_beside_endless_tasks,
    run_for_returns_at_once_when_nothing_is_ready,
    every_call_reports_a_stop_and_a_panic,
    on_work_is_called_once_for_work_between_calls,
    on_work_is_called_when_a_call_leaves_ready_tasks,
    a_host_that_only_runs_when_told_misses_nothing,
);

const CALLS: [RunCall; 3] = [Executor::tick, Executor::run_until_stalled, |executor| {
    executor.run_for(Duration::MAX)
}];

fn tick_polls_each_ready_task_once(order: PolicyKind) {
    let executor = order.executor();
    let turns = Vec::from_iter((0..200).map(|_| Counter::default()));
    for counter in &turns {
        executor.spawn(counter.spin());
    }
    for ticks in 1..=3 {
        executor.tick().unwrap();
        assert!(turns.iter().all(|counter| counter.get() == ticks));
    }
}

fn tick_leaves_new_work_for_the_next_call(order: PolicyKind) {
    let (executor, log, polls) = (order.executor(), Log::new(), Counter::default());
    let (_sleeper, waker) = spawn_sleeper(&executor, &polls);
    let child = log.record("child");
    executor.spawn(log.record("ready"));
    executor.spawn(async {
        spawn(child);
        waker.wake();
    });
    executor.spawn(log.record("ready"));
    executor.tick().unwrap();
    assert_eq!((log.take(), polls.get()), (vec!["ready"; 2], 1));
    assert!(executor.has_work());
    executor.tick().unwrap();
    assert_eq!((log.take(), polls.get()), (vec!["child"], 2));
    assert!(!executor.has_work());
}

fn next_tick_waits_for_the_hosts_next_call(order: PolicyKind) {
    let (executor, frames) = (order.executor(), Counter::default());
    let counted = frames.clone();
    executor.spawn(async move {
        loop {
            counted.bump();
            next_tick().await;
        }
    });
    for (earlier, call) in CALLS.iter().cycle().take(9).enumerate() {
        call(&executor).unwrap();
        assert_eq!(frames.get(), earlier + 1);
    }
}

fn run_for_returns_beside_endless_tasks(order: PolicyKind) {
    const SLICE: Duration = Duration::from_millis(2);
    let executor = order.executor();
    executor.spawn(Counter::default().spin());
    executor.spawn(async {
        loop {
            checkpoint().await;
        }
    });
    let start = Instant::now();
    executor.run_for(SLICE).unwrap();
    assert!(start.elapsed() >= SLICE);
    assert!(executor.has_work() && executor.stats().polls > 0);
}

fn run_for_returns_at_once_when_nothing_is_ready(order: PolicyKind) {
    let (executor, polls) = (order.executor(), Counter::default());
    let _sleeper = spawn_sleeper(&executor, &polls);
    let yielder = executor.spawn(yield_now());
    executor.run_for(Duration::from_secs(3_600)).unwrap();
    assert_eq!((yielder.is_finished(), polls.get()), (true, 1));
}

fn every_call_reports_a_stop_and_a_panic(order: PolicyKind) {
    let executor = order.executor();
    for call in CALLS {
        let bystanders = [(); 2].map(|()| executor.spawn(async {}));
        executor.spawn(async { stop() });
        assert!(matches!(call(&executor), Err(RunError::Stopped)));
        executor.spawn(boom());
        assert_eq!(unobserved(call(&executor)), "boom");
        call(&executor).unwrap();
        assert!(bystanders.iter().all(|task| task.is_finished()));
    }
}

fn count_notices(executor: &Executor) -> Arc<Wakes> {
    let notices = Wakes::new();
    let shared = notices.clone();
    executor.on_work(move || shared.wake_by_ref());
    notices
}

fn on_work_is_called_once_for_work_between_calls(order: PolicyKind) {
    let executor = order.executor();
    let (sleeper, waker) = spawn_sleeper(&executor, &Counter::default());
    let (notices, spawner) = (count_notices(&executor), executor.spawner());
    let arrivals: [&dyn Fn(); 5] = [
        &|| drop(executor.spawn(async { spawn(yield_now()).await })),
        &|| waker.wake_by_ref(),
        &|| thread::scope(|scope| drop(scope.spawn(|| waker.wake_by_ref()))),
        &|| thread::scope(|scope| drop(scope.spawn(|| spawner.spawn(async {}).unwrap()))),
        &|| sleeper.abort(),
    ];
    for (earlier, arrive) in arrivals.iter().enumerate() {
        assert_eq!((executor.has_work(), notices.count()), (false, earlier));
        arrive();
        arrive();
        assert_eq!((executor.has_work(), notices.count()), (true, earlier + 1));
        executor.run_until_stalled().unwrap();
    }
}

fn on_work_is_called_when_a_call_leaves_ready_tasks(order: PolicyKind) {
    let executor = order.executor();
    let notices = count_notices(&executor);
    executor.spawn(yield_now());
    assert_eq!(notices.count(), 1);
    executor.tick().unwrap();
    assert_eq!(notices.count(), 2);
    executor.tick().unwrap();
    assert_eq!(notices.count(), 2);
}

fn a_host_that_only_runs_when_told_misses_nothing(order: PolicyKind) {
    use futures::{SinkExt, StreamExt};
    let executor = order.executor();
    let (notify, events) = mpsc::channel();
    executor.on_work(move || notify.send(()).unwrap());
    let (mut send, numbers) = futures::channel::mpsc::channel(0);
    let total = executor.spawn(numbers.fold(0, |sum, n| async move { sum + n }));
    let producer = thread::spawn(move || {
        for n in 1..=500 {
            futures::executor::block_on(send.send(n)).unwrap();
        }
    });
    while !total.is_finished() {
        events.recv().unwrap();
        executor.tick().unwrap();
    }
    producer.join().unwrap();
    assert_eq!(outcome(total).unwrap(), 125_250);
}

#[test]
fn run_for_stops_soon_when_each_poll_is_slow() {
    let executor = Executor::new();
    executor.spawn(async {
        loop {
            thread::sleep(Duration::from_millis(1));
            yield_now().await;
        }
    });
    executor.run_for(Duration::from_millis(2)).unwrap();
    assert!(executor.stats().polls <= 4, "{:?}", executor.stats());
}

#[test]
fn work_that_came_before_on_work_was_set_is_announced() {
    let executor = Executor::new();
    executor.spawn(async {});
    assert_eq!(count_notices(&executor).count(), 1);
}

#[test]
fn a_tick_lets_a_task_take_a_frames_worth_and_still_returns() {
    let (executor, done) = (Executor::new(), Counter::default());
    let counted = done.clone();
    executor.spawn(async move {
        loop {
            fred_executor::task::coop::consume_budget().await;
            counted.bump();
        }
    });
    for ticks in 1..=3 {
        executor.tick().unwrap();
        assert_eq!(done.get(), ticks * 65_536);
    }
    executor.run_for(Duration::ZERO).unwrap();
    assert_eq!(done.get(), 3 * 65_536 + 128);
}

#[test]
fn run_for_returns_after_a_poll_that_suddenly_turns_slow() {
    // The ticker's thread may be late on a busy machine, so one good try in several is enough.
    let polls_after_the_slow_one = |fast_polls| {
        let (executor, slow_polls) = (Executor::new(), Counter::default());
        let (counted, time) = (slow_polls.clone(), Duration::from_millis(40));
        executor.spawn(async move {
            for _ in 0..fast_polls {
                yield_now().await;
            }
            loop {
                std::thread::sleep(time);
                counted.bump();
                yield_now().await;
            }
        });
        executor.run_for(time).unwrap();
        slow_polls.get()
    };
    assert!((1000..1005).any(|fast_polls| polls_after_the_slow_one(fast_polls) == 1));
}
