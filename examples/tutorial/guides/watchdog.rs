use std::thread;
use std::time::Duration;

use fred_executor::{Executor, task};

fn main() {
    let executor = Executor::builder()
        .watchdog(Duration::from_secs(1), |stall| {
            let (name, place) = (stall.name(), stall.location());
            eprintln!("{:?}: {name:?}, spawned at {place}", stall.cause());
        })
        .build();
    executor.run(async {
        let backup = task::Builder::new().name("backup").spawn(async {
            thread::sleep(Duration::from_secs(4)); // The mistake: this blocks.
        });
        backup.await.unwrap();
    });
}
