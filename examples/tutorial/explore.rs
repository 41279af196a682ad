// ANCHOR: main
use std::cell::Cell;
use std::rc::Rc;

use fred_executor::testing::Explorer;
use fred_executor::{run, spawn};

async fn weighs_a_parcel() {
    let pan = Rc::new(Cell::new(7));
    let (to_clear, to_fill) = (Rc::clone(&pan), Rc::clone(&pan));
    // The bug: nothing makes the parcel wait until the pan has been cleared.
    let clear = spawn(async move { to_clear.set(0) });
    let fill = spawn(async move { to_fill.set(to_fill.get() + 60) });
    clear.await.unwrap();
    fill.await.unwrap();
    assert!(pan.get() == 60, "the pan holds {} g", pan.get());
}

pub fn main() {
    run(weighs_a_parcel());
    println!("Fifo finds nothing wrong");

    // In a test, `testing::explore(weighs_a_parcel)` does this and panics.
    println!("{}", Explorer::new().try_run(weighs_a_parcel).unwrap_err());
}
// ANCHOR_END: main
