//! A round that checks that memory goes back after a burst, while the executor and its owner live on.

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::task::JoinSet;
use fred_executor::time::sleep;
use fred_executor::{Executor, Lane, OnPanic, checkpoint, spawn, stats, yield_now};
use fred_sync::{CancellationToken, Semaphore, mpmc, mpsc};

use crate::counting::Meter;
use crate::world::{any_of, one_in};
use crate::{ledger, policies};

/// The documentation says that a busy executor gives memory back within this many polls.
const POLLS: usize = 540_000;
/// It also says that this many quanta are enough.
const QUANTA: usize = 130;
/// On Linux, one task's block may keep this much allocated.
const HUGE_PAGE: isize = if cfg!(target_os = "linux") {
    2 << 20
} else {
    0
};
/// A handle may keep one segment of its dead executor's storage, and the executor's own fields.
const KEPT_BY_HANDLE: isize = HUGE_PAGE + (600 << 10);

/// What a burst leaves alive, emptied, while memory is measured.
type Remains = Box<dyn Any>;

#[derive(Clone, Copy, Debug)]
enum Burst {
    Tasks,
    Lane,
    Set,
    Timers,
    Waiters,
    Tokens,
    Mpsc,
    Mpmc,
}

/// What the executor does after a burst.
#[derive(Clone, Copy, Debug)]
enum Aftermath {
    Returns,
    Sleeps,
    Yields,
    Computes,
}

pub fn live(seed: u64) -> OnPanic {
    use {Aftermath::*, Burst::*};

    fastrand::seed(seed);
    let capacity = any_of([0, 64, 2000]);
    let executor = Executor::builder()
        .policy(policies::built_in())
        .capacity(capacity)
        .quantum(Duration::ZERO)
        .build();
    // The first spawn allocates what `capacity` asks for, which is kept.
    executor.block_on(executor.spawn(async {})).unwrap();
    let meter = Meter::start();
    let mut pinned = 0;
    for _ in 0..2 {
        let burst = any_of([Tasks, Lane, Set, Timers, Waiters, Tokens, Mpsc, Mpmc]);
        let aftermath = match one_in(10) {
            true => Yields,
            false => any_of([Returns, Sleeps, Computes, Computes]),
        };
        let size = fastrand::usize(10_000..any_of([20_000, 20_000, 100_000]));
        pinned = pinned.max(burst.pinned_pages());
        // Under this flag each task has an allocation of its own, in a table that never shrinks.
        let is_little = |bytes| bytes < burst.slack(capacity) + pinned || cfg!(fred_no_recycle);
        let is_back = || is_little(meter.bytes());
        let (_remains, while_running) = executor.block_on(async {
            let remains = burst.run(size).await;
            (remains, aftermath.run(is_back).await.then(|| meter.bytes()))
        });
        let kept = while_running.unwrap_or(meter.bytes());
        assert!(
            is_little(kept),
            "{kept} bytes stayed after {size} of {burst:?}, in an executor that {aftermath:?}"
        );
        ledger::count(|tally| {
            tally.operations += 1;
            tally.bursts += 1;
        });
    }
    if one_in(4) {
        outlive(executor, &meter);
    }
    OnPanic::Stop
}

/// Many handles outlive their executor, and then all but one are dropped.
fn outlive(executor: Executor, meter: &Meter) {
    let handles = Vec::from_iter((0..100_000).map(|_| executor.spawn(async {})));
    drop(executor);
    let _survivor = fastrand::choice(handles);
    let kept = meter.bytes();
    assert!(
        kept < KEPT_BY_HANDLE || cfg!(fred_no_recycle),
        "a handle keeps {kept} bytes of its dead executor"
    );
}

async fn outlast_all_but(survivors: usize) {
    while stats().live > survivors {
        yield_now().await;
    }
}

impl Burst {
    /// The spare chunks and small buffers that are kept on purpose come to less than this.
    fn slack(self, capacity: usize) -> isize {
        let fixed = match self {
            // The root stays in its tree, and a buffer that is not empty keeps up to 1 MiB.
            Self::Tokens => 1792 << 10,
            _ => 768 << 10,
        };
        // Each of the executor's buffers may keep room for four times its capacity.
        fixed + 400 * capacity as isize
    }

    /// One handle may stay, and so may the queue's entries for the last tasks that were aborted. Those
    /// can outlast the next burst too.
    fn pinned_pages(self) -> isize {
        match self {
            Self::Tasks | Self::Timers => 2 * HUGE_PAGE,
            _ => 0,
        }
    }

    async fn run(self, size: usize) -> Remains {
        let others = stats().live;
        let remains: Remains = match self {
            Self::Tasks => {
                let handles = Vec::from_iter((0..size).map(|_| spawn(yield_now())));
                let aborted = handles.iter().step_by(any_of([1, 2, 1000]));
                aborted.for_each(|handle| handle.abort_handle().abort());
                Box::new(fastrand::choice(handles))
            }
            Self::Lane => {
                let lane = Lane::new(policies::built_in()).max_in_flight(any_of([4, usize::MAX]));
                (0..size / 2).for_each(|_| drop(lane.spawn(async { spawn(async {}).await })));
                Box::new(lane)
            }
            Self::Set => {
                let mut set = JoinSet::from_iter((0..size).map(|_| async {}));
                while set.join_next().await.is_some() {}
                Box::new(set)
            }
            Self::Timers => {
                let sleepers = (0..size).map(|_| sleep(Duration::from_secs(3600)));
                let mut set = JoinSet::from_iter(sleepers);
                yield_now().await;
                set.shutdown().await;
                Box::new(set)
            }
            Self::Waiters => {
                let semaphore = Rc::new(Semaphore::new(0));
                for semaphore in std::iter::repeat_n(Rc::clone(&semaphore), size) {
                    spawn(async move { drop(semaphore.acquire().await) });
                }
                yield_now().await;
                semaphore.add_permits(1);
                Box::new(semaphore)
            }
            Self::Tokens => {
                let token = CancellationToken::new();
                drop(Vec::from_iter((0..4 * size).map(|_| token.child_token())));
                Box::new(token)
            }
            Self::Mpsc => {
                let (sender, mut receiver) = mpsc::unbounded_channel();
                (0..size).for_each(|_| sender.send([0_u8; 100]).unwrap());
                while receiver.try_recv().is_ok() {}
                Box::new((sender, receiver))
            }
            Self::Mpmc => {
                let (sender, receiver) = mpmc::channel(size);
                while sender.try_send([0_u8; 100]).is_ok() {}
                for _ in 0..size {
                    receiver.recv().await.unwrap();
                }
                Box::new((sender, receiver))
            }
        };
        outlast_all_but(others).await;
        remains
    }
}

impl Aftermath {
    /// Tells whether the memory must be back already, before the run returns.
    async fn run(self, is_back: impl Fn() -> bool) -> bool {
        match self {
            Self::Returns => return false,
            // On a slow machine a timer may be due before the executor has slept, so this tries again.
            Self::Sleeps => {
                for millis in [1, 1, 10, 100, 1000] {
                    sleep(Duration::from_millis(millis)).await;
                    if is_back() {
                        break;
                    }
                }
            }
            Self::Yields => {
                for _ in 0..POLLS {
                    yield_now().await;
                }
            }
            Self::Computes => {
                for _ in 0..QUANTA {
                    checkpoint().await;
                }
            }
        }
        true
    }
}
