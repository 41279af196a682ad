use std::cell::Cell;
use std::rc::Rc;

use fred_executor::testing::Explorer;
use fred_executor::{run, spawn};

async fn opens_an_account() {
    let balance = Rc::new(Cell::new(7));
    let (to_clear, to_fill) = (Rc::clone(&balance), Rc::clone(&balance));
    // The bug: nothing makes the deposit wait until the account is cleared.
    let clear = spawn(async move { to_clear.set(0) });
    let deposit = spawn(async move { to_fill.set(to_fill.get() + 60) });
    clear.await.unwrap();
    deposit.await.unwrap();
    assert!(balance.get() == 60, "the balance is {}", balance.get());
}

fn main() {
    run(opens_an_account());
    println!("Fifo finds nothing wrong");

    let failure = Explorer::new().try_run(opens_an_account).unwrap_err();
    println!("{failure}");
}
