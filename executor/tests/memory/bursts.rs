//! Memory goes back after a burst, and a handle does not keep a dead executor's.

use std::task::Waker;

use fred_executor::policy::{AnyPolicy, Lifo, Priority};
use fred_executor::task::JoinSet;
use fred_executor::{Executor, Lane, WaitQueue, checkpoint, spawn, yield_now};

use crate::Meter;
use crate::{KIB, ONE_SURVIVOR, executors};

const BURST: usize = 200_000;

async fn yield_often() {
    for _ in 0..600_000 {
        yield_now().await;
    }
}

#[test]
fn an_executor_that_never_sleeps_gives_memory_back() {
    for executor in executors() {
        executor.block_on(async {
            spawn(async {}).await.unwrap();
            let meter = Meter::start();
            for _ in 0..BURST {
                spawn(async {}).abort_handle();
            }
            yield_often().await;
            assert!(meter.bytes() < 512 * KIB, "{} bytes", meter.bytes());
        });
    }
}

#[test]
fn so_does_a_lane_that_is_never_idle_beside_slow_polls() {
    for policy in [AnyPolicy::from(Lifo), Priority.into()] {
        let executor = Executor::builder()
            .quantum(std::time::Duration::ZERO)
            .build();
        executor.block_on(async {
            let lane = Lane::new(policy);
            lane.spawn(async {
                loop {
                    yield_now().await;
                }
            });
            let meter = Meter::start();
            (0..BURST).for_each(|_| drop(lane.spawn(yield_now())));
            while fred_executor::stats().live > 1 {
                yield_now().await;
            }
            for _ in 0..200 {
                checkpoint().await;
            }
            assert!(meter.bytes() < 512 * KIB, "{} bytes", meter.bytes());
        });
    }
}

#[test]
fn a_load_that_comes_in_bursts_keeps_its_memory() {
    Executor::new().block_on(async {
        let burst = async || {
            (0..30_000).for_each(|_| drop(spawn(async {})));
            yield_now().await;
        };
        burst().await;
        burst().await;
        let meter = Meter::start();
        for _ in 0..40 {
            burst().await;
        }
        assert_eq!(meter.calls(), 0);
    });
}

#[test]
fn a_join_set_gives_memory_back_as_it_empties() {
    let executor = Executor::new();
    executor.block_on(executor.spawn(async {})).unwrap();
    let (mut set, meter) = (JoinSet::new(), Meter::start());
    executor.block_on(async {
        set.extend((0..BURST).map(|_| std::future::ready(())));
        while set.len() > 1 {
            set.join_next().await;
        }
    });
    assert!(meter.bytes() < ONE_SURVIVOR, "{} bytes", meter.bytes());
}

#[test]
fn the_last_survivor_of_a_burst_takes_its_huge_page_with_it() {
    let executor = Executor::new();
    executor.block_on(executor.spawn(async {})).unwrap();
    let meter = Meter::start();
    (0..BURST).for_each(|_| drop(executor.spawn(async {})));
    let survivor = executor.spawn(async {});
    executor.run_all().unwrap();
    executor.block_on(survivor).unwrap();
    assert!(meter.bytes() < 512 * KIB, "{} bytes", meter.bytes());
}

#[test]
fn a_wait_queue_gives_memory_back_under_any_executor() {
    let (queue, meter) = (WaitQueue::<u64>::default(), Meter::start());
    let tickets = Vec::from_iter((0..BURST).map(|_| queue.enqueue(7, Waker::noop())));
    for mut ticket in tickets {
        queue.cancel(&mut ticket);
    }
    assert!(meter.bytes() < 1024 * KIB, "{} bytes", meter.bytes());
}

#[test]
fn a_handle_keeps_little_of_its_dead_executor() {
    for (capacity, others, most) in [
        (2000, 0, 32 * KIB),
        (100_000, 10_000, 600 * KIB),
        (100_000, 50_000, ONE_SURVIVOR),
    ] {
        let meter = Meter::start();
        let executor = Executor::builder().capacity(capacity).build();
        (0..others).for_each(|_| drop(executor.spawn(async {})));
        let handle = executor.spawn(async { 7 });
        executor.run_all().unwrap();
        drop(executor);
        assert!(meter.bytes() < most, "{} bytes", meter.bytes());
        assert_eq!(fred_executor::run(handle).unwrap(), 7);
    }
}

#[test]
fn handles_that_outlive_their_executor_free_it_as_they_go() {
    let meter = Meter::start();
    let executor = Executor::builder().capacity(BURST / 20).build();
    let named = || fred_executor::task::Builder::new().name("one of many");
    let mut handles = Vec::from_iter((0..BURST).map(|_| named().spawn_on(async {}, &executor)));
    executor.run_all().unwrap();
    drop(executor);
    let _last = handles.pop();
    drop(handles);
    assert!(meter.bytes() < ONE_SURVIVOR, "{} bytes", meter.bytes());
}
