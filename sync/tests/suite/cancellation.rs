//! `CancellationToken`.

use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use fred_sync::CancellationToken;

use crate::step::{Stepped, at_once, panic_of, waiting};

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
fn waiters_are_woken_in_order_after_the_oldest_has_left() {
    struct Numbered(usize, Arc<AtomicUsize>);
    impl Wake for Numbered {
        fn wake(self: Arc<Self>) {
            assert_eq!(self.1.fetch_add(1, Ordering::Relaxed), self.0);
        }
    }

    let (token, next) = (CancellationToken::new(), Arc::new(AtomicUsize::new(1)));
    let wait = |number| {
        let waker = Waker::from(Arc::new(Numbered(number, Arc::clone(&next))));
        let mut wait = Box::pin(token.cancelled());
        assert!(
            wait.as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        wait
    };
    let (oldest, _second) = (wait(0), wait(1));
    drop(oldest);
    let _third = wait(2);
    token.cancel();
    assert_eq!(next.load(Ordering::Relaxed), 3);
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

#[test]
fn random_trees_agree_with_a_list_of_parents() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut held = vec![(0, CancellationToken::new())];
        let (mut parents, mut cancelled) = (vec![0], vec![false]);
        for _ in 0..200 {
            let chosen = rng.usize(..held.len());
            let (id, token) = held[chosen].clone();
            match rng.u8(..20) {
                0 if id != 0 || seed % 4 == 0 => {
                    token.cancel();
                    cancelled[id] = true;
                }
                1 => held.push((id, token)),
                2..9 if held.len() > 1 => drop(held.swap_remove(chosen)),
                _ => {
                    held.push((parents.len(), token.child_token()));
                    parents.push(id);
                    cancelled.push(false);
                }
            }
            for (id, &parent) in parents.iter().enumerate() {
                cancelled[id] |= cancelled[parent];
            }
            for (id, token) in &held {
                assert_eq!(token.is_cancelled(), cancelled[*id], "seed {seed}");
            }
        }
    }
}

#[test]
fn waiters_outlast_the_removal_of_most_others() {
    let token = CancellationToken::new();
    let mut waiters: Vec<_> = (0..100).map(|_| waiting(token.cancelled())).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    while waiters.len() > 10 {
        waiters.swap_remove(rng.usize(..waiters.len()));
        assert!(waiters[0].poll().is_pending());
    }
    token.cancel();
    assert!(waiters.iter().all(Stepped::is_woken));
}

/// Walking the descendants on each call would take 10^10 steps, which is hours in a debug build.
#[test]
fn cancelling_again_does_not_visit_the_descendants() {
    let root = CancellationToken::new();
    let children: Vec<_> = (0..100_000).map(|_| root.child_token()).collect();
    root.cancel();
    let cost = allocation_counter::measure(|| children.iter().for_each(|_| root.cancel()));
    assert_eq!(cost.count_total, 0);
}

#[test]
fn every_descendant_is_cancelled_when_any_of_several_threads_returns() {
    for _ in 0..50 {
        let root = CancellationToken::new();
        let middle = root.child_token();
        let leaves: Vec<_> = (0..2_000).map(|_| middle.child_token()).collect();
        let start = Barrier::new(3);
        thread::scope(|scope| {
            for token in [&root, &root, &middle] {
                scope.spawn(|| {
                    start.wait();
                    token.cancel();
                    assert!(leaves.iter().rev().all(CancellationToken::is_cancelled));
                });
            }
        });
    }
}

/// A waker that calls its function when it is woken, and again when it is dropped.
struct Calling<F: Fn()>(F);

impl<F: Fn()> Wake for Calling<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

impl<F: Fn()> Drop for Calling<F> {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.0();
        }
    }
}

fn poll_calling(
    future: Pin<&mut impl Future<Output = ()>>,
    call: impl Fn() + Send + Sync + 'static,
) -> Poll<()> {
    let waker = Waker::from(Arc::new(Calling(call)));
    future.poll(&mut Context::from_waker(&waker))
}

#[test]
fn a_waker_may_use_its_token_when_it_is_woken_replaced_or_dropped() {
    let (token, calls) = (CancellationToken::new(), Arc::new(AtomicUsize::new(0)));
    let (same, count) = (token.clone(), Arc::clone(&calls));
    let use_token = move || {
        let is_ready = Stepped::new(same.cancelled()).poll().is_ready();
        assert_eq!(same.child_token().is_cancelled(), is_ready);
        if is_ready {
            same.cancel();
        }
        count.fetch_add(1, Ordering::Relaxed);
    };
    assert!(poll_calling(pin!(token.cancelled()), use_token.clone()).is_pending());
    let mut waiter = pin!(token.cancelled());
    assert!(poll_calling(waiter.as_mut(), use_token.clone()).is_pending());
    assert!(poll_calling(waiter.as_mut(), use_token).is_pending());
    assert_eq!(calls.load(Ordering::Relaxed), 2);
    token.cancel();
    assert_eq!(calls.load(Ordering::Relaxed), 4);
}

#[test]
fn a_replaced_waker_may_cancel_its_token() {
    let token = CancellationToken::new();
    let (same, mut inner) = (token.clone(), pin!(token.cancelled()));
    assert!(poll_calling(inner.as_mut(), move || same.cancel()).is_pending());
    waiting(inner).finish();
}

#[test]
fn a_panicking_waker_does_not_keep_the_others_waiting() {
    for is_unwinding in [false, true] {
        let root = CancellationToken::new();
        let child = root.child_token();
        let mut faulty = pin!(root.cancelled());
        assert!(poll_calling(faulty.as_mut(), || panic!("in the waker")).is_pending());
        let others = [&root, &child].map(|token| waiting(token.cancelled()));
        let message = panic_of(|| {
            let _guard = root.clone().drop_guard();
            assert!(!is_unwinding, "in the task");
        });
        let expected = ["in the waker", "in the task"][usize::from(is_unwinding)];
        assert_eq!(message, expected);
        others.into_iter().for_each(Stepped::finish);
    }
}
