//! Every other feature, with few tasks, with many, and with very many. An operation is one task,
//! from its spawn to its end. Where no peer has the feature, the peers do the same work without it.

mod endings;
mod host;
mod scheduling;
mod scopes;
mod sharing;
mod tasks;
mod threads;

use std::marker::PhantomData;

use super::core::spawn::check_indexes;
use crate::row::{Entry, Group, Row, Summary, Target};
use crate::runtimes::{Fred, Runtime};
use crate::workload::{Outcome, Scale, Workload};

/// For work that is mostly the executor's.
const TWICE: Target = Target::Ratio(2.0);
/// For work that is mostly someone else's, or that the peers do not have to do.
const LEVEL: Target = Target::Ratio(1.0);

pub fn group() -> Group {
    let features = [
        tasks::features(),
        scopes::features(),
        endings::features(),
        scheduling::features(),
        host::features(),
        sharing::features(),
        threads::features(),
    ];
    let features: Vec<_> = features.into_iter().flatten().map(Feature::rows).collect();
    // Linear, with room for cache misses and page faults. Quadratic work would show 10x or 100x.
    let growth = |[_, many, most]: &[Row; 3]| Summary::Growth {
        from: many.name.clone(),
        to: most.name.clone(),
        at_most: 4.0,
    };
    Group {
        name: "features",
        summaries: features.iter().map(growth).collect(),
        rows: features.into_iter().flatten().collect(),
    }
}

/// A row at each of three sizes.
struct Feature {
    name: &'static str,
    about: &'static str,
    ours: Vec<Entry>,
    target: Target,
    peers: Vec<Entry>,
    /// Whether a million tasks would take too much time or memory.
    is_heavy: bool,
}

impl Feature {
    fn new<W: Workload<Fred>>(name: &'static str, about: &'static str, target: Target) -> Self {
        Self::of(name, about, Entry::forms::<Fred, W>(), target)
    }

    fn of(name: &'static str, about: &'static str, ours: Vec<Entry>, target: Target) -> Self {
        Self {
            name,
            about,
            ours,
            target,
            peers: Vec::new(),
            is_heavy: false,
        }
    }

    fn peers(mut self, entries: impl IntoIterator<Item = Entry>) -> Self {
        self.peers.extend(entries);
        self
    }

    fn heavy(self) -> Self {
        let is_heavy = true;
        Self { is_heavy, ..self }
    }

    fn rows(self) -> [Row; 3] {
        let (tasks, largest) = match self.is_heavy {
            true => (20_000, ("100k", 100_000)),
            false => (100_000, ("1m", 1_000_000)),
        };
        [("10", 10), ("10k", 10_000), largest].map(|(label, size): (&str, u64)| {
            let scale = Scale::new(size, (tasks / size).max(1));
            Row::new(format!("{}-{label}", self.name), self.about, scale)
                .ours(self.ours.clone(), self.target)
                .peers(self.peers.clone())
        })
    }
}

/// Work for `size` tasks, which is done `repeats` times.
trait Round<R: Runtime>: 'static {
    /// Returns the sum of the tasks' indexes.
    fn run(size: u64) -> impl Future<Output = u64> + 'static;
}

struct Rounds<K>(PhantomData<K>);

impl<R: Runtime, K: Round<R>> Workload<R> for Rounds<K> {
    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            sum += K::run(scale.size).await;
        }
        check_indexes(scale, sum)
    }
}

/// Spawns a task for each index below `size`, and then adds up their results.
async fn spawn_and_sum<H: Future<Output = u64>>(size: u64, spawn: impl FnMut(u64) -> H) -> u64 {
    sum_of((0..size).map(spawn).collect()).await
}

async fn sum_of(handles: Vec<impl Future<Output = u64>>) -> u64 {
    let mut sum = 0;
    for handle in handles {
        sum += handle.await;
    }
    sum
}
