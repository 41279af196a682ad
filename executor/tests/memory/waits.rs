//! What pairs, slots and waits for a tick cost in allocator calls and in bytes.

use std::task::Waker;

use fred_executor::wait_queue::{Paired, WaitSlot};
use fred_executor::{Executor, next_tick};
use futures::poll;

use crate::{KIB, Meter};

#[test]
fn pairs_with_slots_allocate_nothing_once_warm() {
    let lap = || {
        let pairs = [(); 100].map(|()| Paired::new_with(WaitSlot::new));
        for (slot, _) in &pairs {
            slot.register("gate", Waker::noop());
        }
    };
    lap();
    let meter = Meter::start();
    (0..100).for_each(|_| lap());
    assert_eq!(meter.calls(), 0);
}

#[test]
fn a_burst_of_pairs_leaves_little_behind() {
    let meter = Meter::start();
    drop(Vec::from_iter(
        (0..100_000).map(|n| Paired::new_with(|| [n; 8])),
    ));
    assert!(meter.bytes() <= 64 * KIB, "{}", meter.bytes());
}

#[test]
fn waits_for_a_tick_that_never_comes_leave_memory_flat() {
    Executor::new().block_on(async {
        let (meter, mut older) = (Meter::start(), Box::pin(next_tick()));
        for _ in 0..100_000 {
            let mut newer = Box::pin(next_tick());
            assert!(poll!(&mut newer).is_pending());
            drop(std::mem::replace(&mut older, newer));
        }
        assert!(meter.bytes() < KIB, "{}", meter.bytes());
    });
}

#[test]
fn frames_allocate_nothing_once_warm_and_a_crowd_gives_its_memory_back() {
    let executor = Executor::new();
    executor.spawn(async {
        loop {
            next_tick().await;
        }
    });
    let frames = || (0..10).for_each(|_| executor.tick().unwrap());
    frames();
    let meter = Meter::start();
    frames();
    assert_eq!(meter.calls(), 0);

    (0..100_000).for_each(|_| drop(executor.spawn(next_tick())));
    frames();
    assert!(meter.bytes() < 512 * KIB, "{}", meter.bytes());
}

#[test]
fn a_crowd_larger_than_the_capacity_allocates_nothing_in_its_frames() {
    for yields in [false, true] {
        let executor = Executor::new();
        for _ in 0..30_000 {
            executor.spawn(async move {
                loop {
                    match yields {
                        true => fred_executor::yield_now().await,
                        false => next_tick().await,
                    }
                }
            });
        }
        let frames = || (0..6).for_each(|_| executor.tick().unwrap());
        frames();
        let meter = Meter::start();
        frames();
        assert_eq!(meter.calls(), 0, "yields: {yields}");
    }
}
