use std::cell::RefCell;
use std::rc::Rc;

use fred_executor::{run, spawn, yield_now};

async fn add_one(counter: Rc<RefCell<u32>>) {
    let mut count = counter.borrow_mut();
    yield_now().await;
    *count += 1;
}

fn main() {
    run(async {
        let counter = Rc::new(RefCell::new(0));
        spawn(add_one(Rc::clone(&counter)));
        add_one(counter).await;
    });
}
