// ANCHOR: main
use fred_executor::task::JoinSet;
use fred_executor::time::{Duration, timeout};
use fred_executor::{run, stats, yield_now};

use crate::scales::{WEIGHTS, grind};

/// A trillion subsets: far too many.
const CRATE: &[u32] = &[1; 40];

async fn weigh_all(weights: &'static [u32]) -> u64 {
    let mut tasks = JoinSet::new();
    for load in [10, 20, 30] {
        tasks.spawn(grind(weights, load));
    }
    tasks.join_all().await.into_iter().sum()
}

pub fn main() {
    run(async {
        println!(
            "{:?}",
            timeout(Duration::from_secs(60), weigh_all(WEIGHTS)).await
        );
        println!(
            "{:?}",
            timeout(Duration::from_millis(20), weigh_all(CRATE)).await
        );
        yield_now().await;
        println!("{} tasks left", stats().live);
    });
}
// ANCHOR_END: main
