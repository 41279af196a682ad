//! Work that crosses threads.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::thread;

use fred_executor::{Executor, Spawner};
use futures::channel::oneshot;
use futures::task::AtomicWaker;
use futures_lite::future::block_on;

use super::{Feature, LEVEL, Round, Rounds, spawn_and_sum};
use crate::groups::core::spawn::check_indexes;
use crate::row::Entry;
use crate::runtimes::{Fred, LocalPool, Runtime, SleepingCompio, Smol, Tokio, Unwrapped};
use crate::workload::{Outcome, Scale};

pub fn features() -> Vec<Feature> {
    vec![
        Feature::of(
            "executor-ring",
            "four executors on threads of their own each have a quarter of the tasks, \
             and each task wakes one on the next",
            vec![ring::<Fred>()],
            LEVEL,
        )
        .peers([
            ring::<SleepingCompio>(),
            ring::<Smol>(),
            ring::<Tokio>(),
            ring::<LocalPool>(),
        ]),
        Feature::of(
            "spawner",
            "another thread spawns the tasks, and joins them",
            vec![Entry::new("fred", "root", spawn_on_fred)],
            LEVEL,
        )
        .peers([
            Entry::new("smol", "root", spawn_on_smol),
            Entry::new("tokio", "root", spawn_on_tokio),
        ]),
        Feature::new::<Rounds<ThroughCurrent>>(
            "spawner-current",
            "each task is spawned through a new `Send` handle to the current executor",
            LEVEL,
        )
        .peers(Entry::forms::<Tokio, Rounds<ThroughCurrent>>()),
        Feature::new::<Rounds<Blocking>>("blocking", "jobs run on other threads", LEVEL)
            .peers(Entry::forms::<Smol, Rounds<Blocking>>())
            .peers(Entry::forms::<Tokio, Rounds<Blocking>>())
            .heavy(),
    ]
}

const EXECUTORS: u64 = 4;

/// How many times the task of one index has been given the turn.
#[derive(Default)]
struct Seat {
    turns: AtomicU64,
    waker: AtomicWaker,
}

/// The task at `index` runs on executor `index % EXECUTORS`. It waits for the one before it,
/// unless it is on the first, and then wakes the one after it.
async fn take_turn(seats: Arc<[Seat]>, index: u64, round: u64) -> u64 {
    let seat = &seats[index as usize];
    poll_fn(|cx| {
        seat.waker.register(cx.waker());
        // The first executor waits for the last to end the round before.
        let needed = round + u64::from(!index.is_multiple_of(EXECUTORS));
        match seat.turns.load(Ordering::Acquire) >= needed {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    })
    .await;
    let is_last = (index + 1).is_multiple_of(EXECUTORS) || index + 1 == seats.len() as u64;
    let next = match is_last {
        true => &seats[(index - index % EXECUTORS) as usize],
        false => &seats[index as usize + 1],
    };
    next.turns.fetch_add(1, Ordering::Release);
    next.waker.wake();
    index
}

fn ring<R: Runtime>() -> Entry {
    Entry::new(R::NAME, "root", |scale| {
        let seats: Arc<[Seat]> = (0..scale.size).map(|_| Seat::default()).collect();
        let start = |first: u64| {
            let seats = Arc::clone(&seats);
            async move {
                let (tasks, mut sum) = (scale.size.saturating_sub(first).div_ceil(EXECUTORS), 0);
                for round in 0..scale.repeats {
                    let task = |nth| take_turn(Arc::clone(&seats), first + nth * EXECUTORS, round);
                    sum += spawn_and_sum(tasks, |nth| R::spawn(task(nth))).await;
                }
                sum
            }
        };
        let sum = thread::scope(|scope| {
            let start = &start;
            let run = |first| scope.spawn(move || R::block_on(start(first)));
            let threads: Vec<_> = (0..EXECUTORS).map(run).collect();
            let sums = threads.into_iter().map(|thread| thread.join());
            sums.map(|sum| sum.expect("an executor failed")).sum()
        });
        check_indexes(scale, sum)
    })
}

/// Has `serve` run an executor on a thread of its own, until its receiver hears. It sends back
/// what `spawn` needs to reach that executor.
fn spawn_from_outside<S: Send + 'static, H: Future<Output = u64>>(
    scale: Scale,
    serve: fn(mpsc::Sender<S>, oneshot::Receiver<()>),
    spawn: impl Fn(&S, u64) -> H,
) -> Outcome {
    let ((address, addresses), (stop, stopped)) = (mpsc::channel(), oneshot::channel());
    let server = thread::spawn(move || serve(address, stopped));
    let spawner = addresses.recv().expect("the executor started");
    let round = |_| block_on(spawn_and_sum(scale.size, |index| spawn(&spawner, index)));
    let sum = (0..scale.repeats).map(round).sum();
    drop(stop);
    server.join().expect("the executor failed");
    check_indexes(scale, sum)
}

fn spawn_on_fred(scale: Scale) -> Outcome {
    spawn_from_outside(
        scale,
        |address, stopped| {
            let executor = Executor::new();
            _ = address.send(executor.spawner());
            _ = executor.block_on(stopped);
        },
        |spawner, index| Unwrapped(spawner.spawn(async move { index }).expect("it runs")),
    )
}

fn spawn_on_smol(scale: Scale) -> Outcome {
    spawn_from_outside(
        scale,
        |address, stopped| {
            let executor = async_executor::Executor::new().leak();
            _ = address.send(executor);
            _ = block_on(executor.run(stopped));
        },
        |executor, index| executor.spawn(async move { index }),
    )
}

fn spawn_on_tokio(scale: Scale) -> Outcome {
    spawn_from_outside(
        scale,
        |address, stopped| {
            let runtime = tokio::runtime::Builder::new_current_thread().build();
            let runtime = runtime.expect("tokio starts");
            _ = address.send(runtime.handle().clone());
            _ = runtime.block_on(stopped);
        },
        |handle, index| Unwrapped(handle.spawn(async move { index })),
    )
}

struct ThroughCurrent;

impl Round<Fred> for ThroughCurrent {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            let spawned = Spawner::current().spawn(async move { index });
            Unwrapped(spawned.expect("it runs"))
        })
    }
}

impl Round<Tokio> for ThroughCurrent {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            Unwrapped(tokio::runtime::Handle::current().spawn(async move { index }))
        })
    }
}

struct Blocking;

macro_rules! blocking {
    ($($runtime:ty: $spawn:expr;)+) => {$(
        impl Round<$runtime> for Blocking {
            fn run(size: u64) -> impl Future<Output = u64> {
                spawn_and_sum(size, |index| $spawn(move || index))
            }
        }
    )+};
}

blocking! {
    Fred: |job| Unwrapped(fred_executor::spawn_blocking(job));
    Smol: blocking::unblock;
    Tokio: |job| Unwrapped(tokio::task::spawn_blocking(job));
}
