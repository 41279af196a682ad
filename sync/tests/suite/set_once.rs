//! `SetOnce`.

use fred_executor::{Executor, run};
use fred_sync::{SetOnce, SetOnceError};
use futures::FutureExt;

use crate::step::{at_once, spend_budget, waiting};

#[test]
fn the_first_value_reaches_every_waiter_and_a_second_is_handed_back() {
    let cell = SetOnce::new();
    let [first, dropped, last] = [(); 3].map(|()| waiting(cell.wait()));
    drop(dropped);
    assert_eq!((cell.set(1), cell.set(2)), (Ok(()), Err(SetOnceError(2))));
    assert_eq!(
        [first.finish(), last.finish(), at_once(cell.wait())],
        [&1; 3]
    );
    assert_eq!(cell.clone().into_inner(), Some(1));
}

#[test]
fn a_wait_that_is_ready_spends_the_budget() {
    run(async {
        spend_budget();
        assert_eq!(SetOnce::from(1).wait().now_or_never(), None);
    });
}

#[test]
fn a_deadlock_report_names_it() {
    let cell = SetOnce::<()>::new();
    let error = Executor::new().try_block_on(cell.wait()).unwrap_err();
    assert!(error.to_string().contains("SetOnce"), "{error}");
}
