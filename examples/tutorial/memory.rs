// ANCHOR: main
use fred_executor::Executor;
use fred_executor::policy::{self, AnyPolicy};

use crate::scales::{WEIGHTS, count};

pub fn main() {
    for policy in [AnyPolicy::from(policy::Fifo), policy::Lifo.into()] {
        print!("{policy:?}: ");
        let executor = Executor::builder().policy(policy).build();
        let ways = executor.scope(async |scope| count(scope, WEIGHTS, 110).await);
        let stats = executor.stats();
        println!(
            "{ways} ways, {} tasks, {} alive at once",
            stats.spawned, stats.peak_live
        );
    }
}
// ANCHOR_END: main
