//! `CancellationToken`.

use std::future::pending;
use std::thread;

use fred_sync::CancellationToken;

use crate::step::{at_once, waiting};

#[test]
fn cancelling_reaches_descendants_only() {
    let root = CancellationToken::new();
    let (child, sibling) = (root.child_token(), root.child_token());
    let grandchild = child.child_token().child_token();
    let waiter = waiting(grandchild.cancelled());
    child.clone().cancel();
    waiter.finish();
    assert!(child.child_token().is_cancelled());
    assert!(!root.is_cancelled() && !sibling.is_cancelled());
}

#[test]
fn a_dropped_waiter_does_not_affect_the_others() {
    let token = CancellationToken::new();
    let [early, late] = [(); 2].map(|()| waiting(token.cancelled()));
    let last = waiting(token.clone().cancelled_owned());
    drop(early);
    token.cancel();
    drop(late);
    last.finish();
}

#[test]
fn a_future_runs_until_the_token_is_cancelled() {
    let token = CancellationToken::new();
    assert_eq!(at_once(token.run_until_cancelled(async { 1 })), Some(1));
    let running = waiting(token.run_until_cancelled(pending::<()>()));
    let token = token.clone().drop_guard().disarm();
    assert!(!running.is_woken());
    drop(token.clone().drop_guard());
    assert_eq!(running.finish(), None);
    assert_eq!(at_once(token.run_until_cancelled(async { 1 })), None);
}

#[test]
fn another_thread_cancels_while_children_are_made() {
    for _ in 0..200 {
        let root = CancellationToken::new();
        let theirs = root.clone();
        let thread = thread::spawn(move || theirs.cancel());
        let children: Vec<_> = (0..50).map(|_| root.child_token()).collect();
        let waits = children.into_iter().map(CancellationToken::cancelled_owned);
        let all: Box<dyn Future<Output = _> + Send> = Box::new(futures::future::join_all(waits));
        assert_eq!(fred_executor::run(Box::into_pin(all)).len(), 50);
        thread.join().unwrap();
    }
}

#[test]
fn a_long_chain_is_cancelled_and_dropped_without_recursion() {
    let root = CancellationToken::new();
    let leaf = (0..50_000).fold(root.clone(), |token, _| token.child_token());
    root.cancel();
    assert!(leaf.is_cancelled());
}
