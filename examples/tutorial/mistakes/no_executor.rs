use fred_executor::{run, spawn};

fn main() {
    let task = spawn(async { 1 });
    run(task).unwrap();
}
