use fred_executor::{Executor, policy, spawn};

async fn fib(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (spawn(fib(n - 1)), spawn(fib(n - 2)));
    a.await.unwrap() + b.await.unwrap()
}

fn main() {
    let executor = Executor::builder().policy(policy::Lifo).build();
    println!("fib(25) = {}", executor.run(fib(25)));
    println!("{} tasks alive at most", executor.stats().peak_live);
}
