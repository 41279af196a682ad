use fred_executor::Executor;

fn main() {
    let executor = Executor::new();
    std::thread::spawn(move || executor.run_all());
}
