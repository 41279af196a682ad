//! Tasks that yield twice, under each way of ordering or watching them. The peers have one way.

use std::future::ready;
use std::time::Duration;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{Executor, Lane, policy};
use futures_lite::future::block_on;

use super::{Feature, LEVEL, Round, Rounds, TWICE, spawn_and_sum, sum_of};
use crate::row::{Entry, Target};
use crate::runtimes::{
    self, Defaults, Fred, Runtime, Setup, Smol, Tokio, Unwrapped, UserFifo, peers,
};
use crate::workload::Workload;

pub fn features() -> Vec<Feature> {
    let features = [
        under::<Defaults>("fifo", TWICE),
        under::<Lifo>("lifo", TWICE),
        under::<DepthFirst>("depth-first", TWICE),
        under::<Adaptive>("adaptive", TWICE),
        Feature::of(
            "ranked",
            "tasks of scattered ranks yield twice",
            Entry::forms::<Fred<ByRank>, Rounds<Ranked>>(),
            LEVEL,
        ),
        under::<Shuffled>("random", LEVEL),
        under::<UsersOwn>("user-policy", LEVEL),
        Feature::of(
            "priority",
            "tasks of every priority yield twice",
            Entry::forms::<Fred<Priority>, Rounds<Prioritised>>(),
            LEVEL,
        ),
        Feature::new::<Rounds<InLanes>>("lanes", "tasks in up to 1,000 lanes yield twice", LEVEL),
        Feature::new::<Rounds<Swapping>>(
            "set-policy",
            "tasks yield twice, and the policy changes while all are queued",
            LEVEL,
        ),
        under::<Polled>("poll-handler", LEVEL),
        under::<Watched>("watchdog", Target::None),
    ];
    let plain = peers::<Rounds<Yielding>>();
    let features = features.map(|ours| ours.peers(plain.clone()));
    features
        .into_iter()
        .chain([hosted(), cooperative()])
        .collect()
}

fn hosted() -> Feature {
    let about = "tasks yield twice, in an executor that another runtime polls";
    let ours = vec![Entry::new("fred", "root", |scale| {
        block_on(Executor::new().run_until(<Rounds<Yielding> as Workload<Fred>>::main(scale)))
    })];
    // smol is always a future that another runtime polls.
    Feature::of("run-until", about, ours, TWICE).peers(Entry::forms::<Smol, Rounds<Yielding>>())
}

fn cooperative() -> Feature {
    let about = "tasks await four ready futures, each of which spends the budget";
    Feature::new::<Rounds<Cooperating>>("cooperative", about, TWICE)
        .peers(Entry::forms::<Tokio, Rounds<Cooperating>>())
}

fn under<S: Setup>(name: &'static str, target: Target) -> Feature {
    let ours = Entry::forms::<Fred<S>, Rounds<Yielding>>();
    Feature::of(
        name,
        "tasks yield twice, with the policy or the setting that is named",
        ours,
        target,
    )
}

macro_rules! setups {
    ($($setup:ident: $executor:expr;)+) => {$(
        struct $setup;

        impl Setup for $setup {
            const NAME: &'static str = Defaults::NAME;

            fn executor() -> Executor {
                $executor
            }
        }
    )+};
}

setups! {
    Lifo: runtimes::Lifo::executor();
    DepthFirst: Executor::builder().policy(policy::DepthFirst).build();
    Adaptive: runtimes::Adaptive::executor();
    ByRank: Executor::builder().policy(policy::Ranked).build();
    Priority: runtimes::Priority::executor();
    Shuffled: Executor::builder().policy(policy::Random::new(1)).build();
    UsersOwn: UserFifo::executor();
    Watched: Executor::builder().watchdog(Duration::from_secs(1), drop).build();
    Polled: {
        let executor = Executor::new();
        let entered = executor.enter();
        interrupt::set_handler(Signal::Poll, |_| Action::Resume);
        drop(entered);
        executor
    };
}

/// Not an `async fn`, whose future would hold its argument twice.
#[expect(clippy::manual_async_fn)]
fn yield_twice<R: Runtime>(index: u64) -> impl Future<Output = u64> {
    async move {
        R::cheapest_yield().await;
        R::cheapest_yield().await;
        index
    }
}

struct Yielding;

impl<R: Runtime> Round<R> for Yielding {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| R::spawn(yield_twice::<R>(index)))
    }
}

struct Ranked;

impl Round<Fred<ByRank>> for Ranked {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, move |index| {
            let builder = fred_executor::task::Builder::new().rank((index * 7919 % size) as i64);
            Unwrapped(builder.spawn(yield_twice::<Fred>(index)))
        })
    }
}

struct Prioritised;

impl Round<Fred<Priority>> for Prioritised {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            let builder = fred_executor::task::Builder::new().priority((index * 37) as u8);
            Unwrapped(builder.spawn(yield_twice::<Fred>(index)))
        })
    }
}

struct InLanes;

impl Round<Fred> for InLanes {
    fn run(size: u64) -> impl Future<Output = u64> {
        let lane = |_| Lane::new(policy::Fifo);
        let lanes: Vec<Lane> = (0..size.div_ceil(5).min(1_000)).map(lane).collect();
        spawn_and_sum(size, move |index| {
            Unwrapped(lanes[index as usize % lanes.len()].spawn(yield_twice::<Fred>(index)))
        })
    }
}

struct Swapping;

impl Round<Fred> for Swapping {
    async fn run(size: u64) -> u64 {
        fred_executor::set_policy(policy::Lifo);
        fred_executor::yield_now().await;
        let spawn = |index| <Fred>::spawn(yield_twice::<Fred>(index));
        let handles = (0..size).map(spawn).collect();
        fred_executor::set_policy(policy::Fifo);
        sum_of(handles).await
    }
}

struct Cooperating;

macro_rules! cooperating {
    ($($runtime:ty: $cooperative:path;)+) => {$(
        impl Round<$runtime> for Cooperating {
            fn run(size: u64) -> impl Future<Output = u64> {
                spawn_and_sum(size, |mut index| {
                    <$runtime>::spawn(async move {
                        for _ in 0..4 {
                            index = $cooperative(ready(index)).await;
                        }
                        index
                    })
                })
            }
        }
    )+};
}

cooperating! {
    Fred: fred_executor::task::coop::cooperative;
    Tokio: tokio::task::coop::cooperative;
}
