//! Tasks that borrow from their caller's stack. Each round has a scope of its own.

use async_executor::LocalExecutor;
use fred_executor::Executor;
use futures_lite::future::block_on;

use super::{Feature, TWICE, spawn_and_sum};
use crate::groups::core::spawn::check_indexes;
use crate::row::Entry;
use crate::runtimes::Unwrapped;
use crate::workload::{Outcome, Scale};

pub fn features() -> Vec<Feature> {
    let ours = vec![Entry::new("fred", "root", on_fred)];
    let about = "tasks each read a number that they borrow, and are joined";
    vec![Feature::of("scope", about, ours, TWICE).peers([Entry::new("smol", "root", on_smol)])]
}

fn on_fred(scale: Scale) -> Outcome {
    let (numbers, executor) = (Vec::from_iter(0..scale.size), Executor::new());
    let round = |_| {
        executor.scope(async |scope| {
            let spawn = |index| Unwrapped(scope.spawn(read(&numbers[index as usize])));
            spawn_and_sum(scale.size, spawn).await
        })
    };
    check_indexes(scale, (0..scale.repeats).map(round).sum())
}

/// Its tasks may borrow whatever outlives the executor, so one executor serves every round.
fn on_smol(scale: Scale) -> Outcome {
    let numbers = Vec::from_iter(0..scale.size);
    let executor = LocalExecutor::new();
    let spawn = |index| executor.spawn(read(&numbers[index as usize]));
    let round = |_| block_on(executor.run(spawn_and_sum(scale.size, spawn)));
    check_indexes(scale, (0..scale.repeats).map(round).sum())
}

async fn read(number: &u64) -> u64 {
    *number
}
