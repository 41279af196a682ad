//! Our `JoinSet` beside tokio's, the only peer that has one.

use crate::row::{Entry, Group, Row, Summary, Target};
use crate::runtimes::{Fred, Runtime, Tokio};
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

pub fn group() -> Group {
    let row = |name, scale| {
        Row::new(
            name,
            "spawn `size` tasks into a JoinSet, then drain it",
            scale,
        )
        .ours(Entry::forms::<Fred, FillAndDrain>(), Target::Ratio(3.0))
        .peers(Entry::forms::<Tokio, FillAndDrain>())
    };
    Group {
        name: "join-set",
        rows: vec![
            row("join-set-10k", Scale::new(10_000, 20)),
            row("join-set-100k", Scale::new(100_000, 2)),
            row("join-set-1m", Scale::new(1_000_000, 1)),
        ],
        // Linear, with room for cache misses and page faults. A quadratic set would show 100x.
        summaries: vec![Summary::Growth {
            from: "join-set-10k".into(),
            to: "join-set-1m".into(),
            at_most: 4.0,
        }],
    }
}

trait JoinSets: Runtime {
    type Set: Default;

    fn add(set: &mut Self::Set, future: impl Future<Output = u64> + 'static);

    async fn join_next(set: &mut Self::Set) -> Option<u64>;
}

impl JoinSets for Fred {
    type Set = fred_executor::task::JoinSet<u64>;

    fn add(set: &mut Self::Set, future: impl Future<Output = u64> + 'static) {
        set.spawn(future);
    }

    async fn join_next(set: &mut Self::Set) -> Option<u64> {
        Some(set.join_next().await?.expect("a task failed"))
    }
}

impl JoinSets for Tokio {
    type Set = tokio::task::JoinSet<u64>;

    fn add(set: &mut Self::Set, future: impl Future<Output = u64> + 'static) {
        set.spawn_local(future);
    }

    async fn join_next(set: &mut Self::Set) -> Option<u64> {
        Some(set.join_next().await?.expect("a task failed"))
    }
}

struct FillAndDrain;

impl<R: JoinSets> Workload<R> for FillAndDrain {
    async fn main(scale: Scale) -> Outcome {
        let mut set = R::Set::default();
        let mut sum = 0;
        for _ in 0..scale.repeats {
            for index in 0..scale.size {
                R::add(&mut set, async move { index });
            }
            while let Some(value) = R::join_next(&mut set).await {
                sum += value;
            }
        }
        Work::checked(scale.total(), sum, scale.repeats * sum_below(scale.size))
    }
}
