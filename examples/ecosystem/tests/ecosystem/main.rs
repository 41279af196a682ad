//! Other people's crates, unchanged, on our executor. All traffic stays on loopback.

mod axum_app;
mod book;
mod combinators;
mod grpc;
mod hosts;
mod inside_tokio;
mod pooled_client;
mod smol_family;
mod tls;
mod tokio_family;
mod web;
mod websockets;
mod without_tokio;

use std::time::Duration;

use fred_executor::policy::{AnyPolicy, Fifo, Lifo, Random};
use fred_executor::{Executor, time};

/// Runs the test under a queue, a stack and a random order. It fails rather than hangs.
fn under_each_policy<F: Future<Output = ()>>(test: impl Fn() -> F) {
    for executor in executors() {
        executor.run(with_patience(test()));
    }
}

/// As [`under_each_policy`], with the executor inside a current-thread tokio runtime.
fn in_tokio<F: Future<Output = ()>>(test: impl Fn() -> F) {
    for executor in executors() {
        let mut tokio = tokio::runtime::Builder::new_current_thread();
        let tokio = tokio.enable_all().build().unwrap();
        tokio.block_on(executor.run_until(with_patience(test())));
    }
}

fn executors() -> impl Iterator<Item = Executor> {
    let policies: [AnyPolicy; 3] = [Fifo.into(), Lifo.into(), Random::new(1).into()];
    let build = |policy| Executor::builder().policy(policy).build();
    policies.into_iter().map(build)
}

async fn with_patience<T>(test: impl Future<Output = T>) -> T {
    // A lost wake-up must not pass just because this deadline polls the test again.
    let (start, patience) = (time::Instant::now(), Duration::from_secs(60));
    let outcome = time::timeout(patience, test).await;
    assert!(start.elapsed() < patience, "the test hangs");
    outcome.unwrap()
}
