use std::time::Duration;

use fred_executor::{Executor, Spawner, policy, spawn};

async fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (spawn(fib(n - 1)), spawn(fib(n - 2)));
    a.await.unwrap() + b.await.unwrap()
}

async fn work() {
    // One of our tasks uses something that needs tokio.
    let ours = spawn(async {
        tokio::time::sleep(Duration::from_millis(10)).await;
        println!("our task has slept on tokio's timer");
    });
    ours.await.unwrap();

    // One of tokio's tasks hands work to our executor.
    let spawner = Spawner::current();
    let theirs = tokio::spawn(async move {
        let answer = spawner.spawn_with(|| fib(20)).unwrap().await.unwrap();
        println!("tokio's task has been told that fib(20) = {answer}");
    });
    theirs.await.unwrap();
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let executor = Executor::builder().policy(policy::Lifo).build();
    executor.run_until(work()).await;
    println!("{} tasks alive at most", executor.stats().peak_live);
}
