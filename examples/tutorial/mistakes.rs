// ANCHOR: imports
use std::cell::RefCell;
use std::rc::Rc;

use fred_executor::{Executor, exit, run, spawn, yield_now};

use crate::scales::{WEIGHTS, count};
// ANCHOR_END: imports

pub fn no_executor() {
    // ANCHOR: no_executor
    let task = spawn(async { 1 });
    run(task).unwrap();
    // ANCHOR_END: no_executor
}

pub fn nested_block_on() {
    // ANCHOR: nested_block_on
    let executor = Executor::new();
    executor.block_on(async { executor.block_on(async {}) });
    // ANCHOR_END: nested_block_on
}

pub fn wrong_exit_type() {
    // ANCHOR: wrong_exit_type
    async fn nothing_found() -> u64 {
        exit(0).await
    }
    run(nothing_found());
    // ANCHOR_END: wrong_exit_type
}

pub fn unread_panic() {
    // ANCHOR: unread_panic
    let outcome = Executor::new().try_run(async {
        spawn(async { panic!("the scales break") });
        yield_now().await;
        println!("this line is never reached");
    });
    println!("{}", outcome.unwrap_err());
    // ANCHOR_END: unread_panic
}

#[expect(clippy::await_holding_refcell_ref, reason = "this is the mistake")]
pub fn borrow_across_await() {
    // ANCHOR: borrow_across_await
    async fn add_a_gram(pan: Rc<RefCell<u32>>) {
        let mut grams = pan.borrow_mut();
        yield_now().await;
        *grams += 1;
    }
    run(async {
        let pan = Rc::new(RefCell::new(0));
        spawn(add_a_gram(Rc::clone(&pan)));
        add_a_gram(pan).await;
    });
    // ANCHOR_END: borrow_across_await
}

pub fn too_many_tasks() {
    // ANCHOR: too_many_tasks
    Executor::builder()
        .max_tasks(1)
        .build()
        .scope(async |scope| count(scope, WEIGHTS, 110).await);
    // ANCHOR_END: too_many_tasks
}

#[test]
fn a_scope_lends_a_local() {
    // ANCHOR: lent_local
    let weights = Vec::from([5, 3, 2]);
    fred_executor::scope(async |scope| {
        scope.spawn(async { weights.len() }).await.unwrap();
    });
    // ANCHOR_END: lent_local
}
