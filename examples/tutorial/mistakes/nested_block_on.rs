use fred_executor::Executor;

fn main() {
    let executor = Executor::new();
    executor.block_on(async { executor.block_on(async {}) });
}
