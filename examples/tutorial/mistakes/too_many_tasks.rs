use fred_executor::{Executor, spawn};

fn main() {
    Executor::builder().max_tasks(100).build().run(async {
        loop {
            spawn(async {});
        }
    });
}
