//! Pausing a lane.

use std::rc::Rc;

use fred_executor::diagnostics::Wait;
use fred_executor::time::{Clock, sleep};
use fred_executor::{Executor, Lane, RunError, WaitQueue, policy, spawn, yield_now};

use crate::support::{
    Counter, HOUR, Log, PolicyKind, Wakes, assert_cancelled, assert_says, ms, outcome,
};

under_every_policy!(
    its_tasks_are_not_polled_and_lose_no_wake_up,
    a_task_may_pause_its_own_lane,
    a_pause_takes_effect_in_the_middle_of_a_tick,
    an_abort_still_drops_its_tasks,
    a_deadlock_report_says_that_it_is_paused,
);

fn its_tasks_are_not_polled_and_lose_no_wake_up(order: PolicyKind) {
    let log = Log::new();
    order
        .builder()
        .clock(Clock::Virtual)
        .build()
        .block_on(async {
            let (lane, queue) = (Lane::new(order.policy()), Rc::new(WaitQueue::new()));
            let (shared, woken, timed) = (queue.clone(), log.record("woken"), log.record("timed"));
            lane.spawn(async move { (shared.wait().await, woken.await) });
            lane.spawn(async move { (sleep(ms(5)).await, timed.await) });
            sleep(ms(1)).await;
            lane.pause();
            lane.pause();
            queue.wake_one();
            lane.spawn(log.record("spawned"));
            lane.set_policy(order.policy());
            sleep(HOUR).await;
            assert!(lane.is_paused() && log.take().is_empty());
            lane.resume();
            sleep(ms(1)).await;
        });
    let mut log = log.take();
    log.sort_unstable();
    assert_eq!(log, ["spawned", "timed", "woken"]);
}

fn a_task_may_pause_its_own_lane(order: PolicyKind) {
    let (executor, lane, steps) = (
        order.executor(),
        Lane::new(order.policy()),
        Counter::default(),
    );
    let (_entered, own, counted) = (executor.enter(), lane.clone(), steps.clone());
    lane.spawn(async move {
        loop {
            yield_now().await;
            counted.bump();
            own.pause();
            let counted = counted.clone();
            spawn(async move { counted.bump() });
        }
    });
    executor.run_until_stalled().unwrap();
    assert!(steps.get() == 1 && !executor.has_work());
    let host = Wakes::new();
    let told = std::task::Waker::from(host.clone());
    executor.on_work(move || told.wake_by_ref());
    lane.resume();
    assert!(executor.has_work() && host.count() == 1);
    executor.run_until_stalled().unwrap();
    assert!((2..=3).contains(&steps.get()));
}

fn a_pause_takes_effect_in_the_middle_of_a_tick(order: PolicyKind) {
    for limit in [2, 100] {
        let (executor, steps) = (Executor::new(), Counter::default());
        let (_entered, lane) = (
            executor.enter(),
            Lane::new(order.policy()).max_in_flight(limit),
        );
        for _ in 0..5 {
            let (own, steps) = (lane.clone(), steps.clone());
            lane.spawn(async move {
                steps.bump();
                own.pause();
            });
        }
        for expected in 1..=5 {
            executor.tick().unwrap();
            executor.tick().unwrap();
            assert_eq!(steps.get(), expected);
            lane.resume();
        }
    }
}

#[test]
fn a_lane_that_is_resumed_within_a_tick_keeps_its_order() {
    let (executor, log) = (Executor::new(), Log::new());
    let (_entered, lane) = (executor.enter(), Lane::new(policy::Fifo));
    let (first, second) = (lane.clone(), lane.clone());
    // A turn is too short for the lane's tasks, so the tick picks some before `resume` and some after.
    executor.spawn(async move { first.pause() });
    (0..100).for_each(|index| drop(lane.spawn(log.record(index))));
    Lane::new(policy::Fifo).spawn(async move { second.resume() });
    executor.tick().unwrap();
    executor.tick().unwrap();
    assert_eq!(log.take(), Vec::from_iter(0..100));
}

#[test]
fn a_pause_that_is_undone_at_once_puts_off_no_task_of_the_tick() {
    let executor = Executor::new();
    let (_entered, lane) = (executor.enter(), Lane::new(policy::Fifo));
    for _ in 0..1000 {
        let own = lane.clone();
        lane.spawn(async move { (own.pause(), own.resume()) });
    }
    executor.tick().unwrap();
    assert_eq!((executor.stats().polls, executor.stats().live), (1000, 0));
}

fn an_abort_still_drops_its_tasks(order: PolicyKind) {
    let (executor, lane, drops) = (
        order.executor(),
        Lane::new(order.policy()),
        Counter::default(),
    );
    lane.pause();
    let _entered = executor.enter();
    let [aborted, _left] = [(); 2].map(|()| lane.spawn(drops.parked()));
    aborted.abort();
    executor.run_until_stalled().unwrap();
    assert_cancelled(outcome(aborted));
    assert_eq!((drops.get(), executor.stats().polls), (1, 0));
    executor.run(async {});
    assert_eq!(drops.get(), 2);
}

fn a_deadlock_report_says_that_it_is_paused(order: PolicyKind) {
    let (executor, lane) = (order.executor(), Lane::new(order.policy()));
    let _entered = executor.enter();
    let started = lane.spawn(yield_now());
    executor.tick().unwrap();
    lane.pause();
    lane.spawn(async {});
    let Err(RunError::Deadlock(dump)) = executor.run_all() else {
        panic!("no report")
    };
    assert_eq!(
        (dump.paused_lanes(), &dump.task(started.id()).unwrap().waits),
        (vec![1], &vec![Wait::PausedLane])
    );
    assert_says(
        dump,
        &[
            "lane 1 is paused",
            "Lane::resume",
            "is ready, but its lane is paused",
            "as its lane is paused",
        ],
    );
    lane.resume();
    executor.run_all().unwrap();
}
