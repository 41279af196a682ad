//! Kinds of task, and ways to wait for one.

use std::hint::black_box;
use std::rc::Rc;
use std::sync::Arc;

use fred_executor::task;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, select_biased};

use super::{Feature, LEVEL, Round, Rounds, TWICE, spawn_and_sum};
use crate::runtimes::{Fred, Runtime, Unwrapped, peers};
use crate::workload::Tally;

pub fn features() -> Vec<Feature> {
    vec![
        Feature::new::<Rounds<LargeFutures>>("large-future", "futures of 8 KiB", LEVEL)
            .peers(peers::<Rounds<LargeFutures>>())
            .heavy(),
        Feature::new::<Rounds<LargeResults>>("large-result", "results of 8 KiB", LEVEL)
            .peers(peers::<Rounds<LargeResults>>())
            .heavy(),
        Feature::new::<Rounds<Detached>>("detached", "tasks whose handles are dropped", TWICE)
            .peers(peers::<Rounds<Detached>>()),
        Feature::new::<Rounds<Named>>("named", "named tasks; the peers' have no names", LEVEL)
            .peers(peers::<Rounds<Plain>>()),
        Feature::new::<Rounds<Exiting>>("exit", "tasks that `exit`; the peers' return", LEVEL)
            .peers(peers::<Rounds<Plain>>()),
        Feature::new::<Rounds<OurLocals>>(
            "task-local",
            "tasks read a task-local before and after a yield; the peers use tokio's",
            TWICE,
        )
        .peers(peers::<Rounds<TokioLocals>>()),
        Feature::new::<Rounds<Selecting>>(
            "select",
            "each pair of tasks is joined by a third, through futures' `select_biased!`",
            TWICE,
        )
        .peers(peers::<Rounds<Selecting>>()),
        Feature::new::<Rounds<Unordered>>(
            "unordered",
            "tasks that yield once are joined through `FuturesUnordered`",
            LEVEL,
        )
        .peers(peers::<Rounds<Unordered>>()),
    ]
}

const LARGE: usize = 1024;

struct LargeFutures;

impl<R: Runtime> Round<R> for LargeFutures {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            let words = [index; LARGE];
            R::spawn(async move { black_box(&words)[LARGE - 1] })
        })
    }
}

struct LargeResults;

impl<R: Runtime> Round<R> for LargeResults {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            R::spawn(async move { [index; LARGE] }).map(|words| black_box(&words)[LARGE - 1])
        })
    }
}

struct Detached;

impl<R: Runtime> Round<R> for Detached {
    async fn run(size: u64) -> u64 {
        let tally = Rc::new(Tally::default());
        for index in 0..size {
            let tally = Rc::clone(&tally);
            R::spawn_detached(async move { tally.add(index) });
        }
        tally.sum_of(size).await
    }
}

struct Plain;

impl<R: Runtime> Round<R> for Plain {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| R::spawn(async move { index }))
    }
}

struct Named;

impl Round<Fred> for Named {
    fn run(size: u64) -> impl Future<Output = u64> {
        let name: Arc<str> = "worker".into();
        spawn_and_sum(size, move |index| {
            let builder = task::Builder::new().name(Arc::clone(&name));
            Unwrapped(builder.spawn(async move { index }))
        })
    }
}

struct Exiting;

impl Round<Fred> for Exiting {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            <Fred>::spawn(async move { fred_executor::exit(index).await })
        })
    }
}

macro_rules! locals {
    ($round:ident, $krate:ident) => {
        struct $round;

        impl<R: Runtime> Round<R> for $round {
            fn run(size: u64) -> impl Future<Output = u64> {
                $krate::task_local!(static INDEX: u64);
                spawn_and_sum(size, |index| {
                    R::spawn(INDEX.scope(index, async {
                        let before = INDEX.get();
                        R::cheapest_yield().await;
                        before.min(INDEX.get())
                    }))
                })
            }
        }
    };
}

locals!(OurLocals, fred_executor);
locals!(TokioLocals, tokio);

struct Selecting;

impl<R: Runtime<Handle<u64>: Unpin>> Round<R> for Selecting {
    fn run(size: u64) -> impl Future<Output = u64> {
        let join_pair = |pair: u64| async move {
            let mut even = R::spawn(async move { 2 * pair }).fuse();
            let mut odd = R::spawn(async move { 2 * pair + 1 }).fuse();
            select_biased! {
                index = odd => index + even.await,
                index = even => index + odd.await,
            }
        };
        spawn_and_sum(size / 2, move |pair| R::spawn(join_pair(pair)))
    }
}

struct Unordered;

impl<R: Runtime> Round<R> for Unordered {
    async fn run(size: u64) -> u64 {
        let spawn = |index| {
            R::spawn(async move {
                R::cheapest_yield().await;
                index
            })
        };
        let mut handles: FuturesUnordered<_> = (0..size).map(spawn).collect();
        let mut sum = 0;
        while let Some(index) = handles.next().await {
            sum += index;
        }
        sum
    }
}
