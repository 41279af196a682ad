//! Other people's crates, unchanged, on our executor. All traffic stays on loopback.

mod book;
mod combinators;
mod hosts;
mod smol_family;
mod tokio_family;
mod web;

use std::time::Duration;

use fred_executor::policy::{AnyPolicy, Fifo, Lifo, Random};
use fred_executor::{Executor, time};

/// Runs the test under a queue, a stack and a random order. It fails rather than hangs.
fn under_each_policy<F: Future<Output = ()>>(test: impl Fn() -> F) {
    let policies: [AnyPolicy; 3] = [Fifo.into(), Lifo.into(), Random::new(1).into()];
    for policy in policies {
        let executor = Executor::builder().policy(policy).build();
        executor.run(async {
            // A lost wake-up must not pass just because this deadline polls the test again.
            let (start, patience) = (time::Instant::now(), Duration::from_secs(60));
            _ = time::timeout(patience, test()).await;
            assert!(start.elapsed() < patience, "the test hangs");
        });
    }
}
