// ANCHOR: main
use std::rc::Rc;

use fred_executor::time::{Duration, sleep};
use fred_executor::{Executor, JoinHandle, dump, run, task, yield_now};
use fred_sync::Mutex;

type Pan = Rc<Mutex<u32>>;

/// Moves a gram from one pan to the other.
async fn shift(from: Pan, to: Pan) {
    let mut from = from.lock().await;
    yield_now().await;
    let mut to = to.lock().await;
    (*from, *to) = (*from - 1, *to + 1);
}

fn shift_both_ways() -> [JoinHandle<()>; 2] {
    let (left, right) = (Rc::new(Mutex::new(5)), Rc::new(Mutex::new(5)));
    [
        task::Builder::new()
            .name("to the right")
            .spawn(shift(left.clone(), right.clone())),
        task::Builder::new()
            .name("to the left")
            .spawn(shift(right, left)),
    ]
}

pub fn main() {
    let outcome = Executor::new().try_run(async {
        for task in shift_both_ways() {
            task.await.unwrap();
        }
    });
    println!("{}", outcome.unwrap_err());
}
// ANCHOR_END: main

pub fn with_a_timer() {
    // ANCHOR: dump
    run(async {
        shift_both_ways();
        sleep(Duration::from_millis(50)).await;
        println!("{}", dump());
    });
    // ANCHOR_END: dump
}
