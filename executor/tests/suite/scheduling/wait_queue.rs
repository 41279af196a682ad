//! `WaitQueue`: first in, first out, and cancel safe.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use fred_executor::wait_queue::Woken;
use fred_executor::{WaitQueue, spawn};
use futures::FutureExt;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::support::{Log, PolicyKind, Wakes, assert_says, panic_of, until};

under_every_policy!(
    waiters_wake_in_the_order_they_came,
    wake_all_wakes_only_those_already_waiting,
    an_aborted_waiter_passes_its_wake_on,
);

async fn wait_then_record(queue: Rc<WaitQueue>, log: Log<usize>, index: usize) {
    queue.wait().await;
    log.push(index);
}

/// A future that is already waiting in `queue`, and its waker.
fn waiter(queue: &WaitQueue) -> (impl Future + Unpin, Arc<Wakes>) {
    let (mut waiting, wakes) = (Box::pin(queue.wait()), Wakes::new());
    assert!(wakes.poll(&mut waiting).is_pending());
    (waiting, wakes)
}

fn waiters_wake_in_the_order_they_came(order: PolicyKind) {
    let (executor, queue, log) = (order.executor(), Rc::new(WaitQueue::new()), Log::new());
    for index in 0..5 {
        executor.spawn(wait_then_record(queue.clone(), log.clone(), index));
        executor.run_until_stalled().unwrap();
    }
    for index in 0..5 {
        assert_eq!(queue.len(), 5 - index);
        assert!(queue.wake_one());
        executor.run_until_stalled().unwrap();
        assert_eq!(log.take(), [index]);
    }
    assert!(queue.is_empty() && !queue.wake_one());
}

fn wake_all_wakes_only_those_already_waiting(order: PolicyKind) {
    let queue: Rc<WaitQueue> = Rc::new(WaitQueue::new());
    order.run(async {
        let handles = [(); 3].map(|()| {
            let queue = queue.clone();
            spawn(async move {
                queue.wait().await;
                queue.wait().await;
            })
        });
        for _ in 0..2 {
            until(|| queue.len() == 3).await;
            assert!(!handles.iter().any(|handle| handle.is_finished()));
            assert_eq!(queue.wake_all(), 3);
        }
        for handle in handles {
            handle.await.unwrap();
        }
    });
}

fn an_aborted_waiter_passes_its_wake_on(order: PolicyKind) {
    let (executor, queue, log) = (order.executor(), Rc::new(WaitQueue::new()), Log::new());
    let [first, ..] = [0, 1, 2].map(|index| {
        let handle = executor.spawn(wait_then_record(queue.clone(), log.clone(), index));
        executor.run_until_stalled().unwrap();
        handle
    });
    queue.wake_one();
    first.abort();
    executor.run_until_stalled().unwrap();
    assert_eq!((log.take(), queue.len()), (vec![1], 1));
}

#[test]
fn a_wake_with_nobody_waiting_is_not_stored() {
    let queue: WaitQueue = WaitQueue::new();
    assert_eq!((queue.wake_one(), queue.wake_all()), (false, 0));
    assert!(queue.wait().now_or_never().is_none());
    assert!(queue.is_empty());
}

#[test]
fn the_newest_waker_is_woken_and_the_waiter_is_queued_once() {
    let queue = WaitQueue::new();
    let ((mut waiting, old), new) = (waiter(&queue), Wakes::new());
    assert!(new.poll(&mut waiting).is_pending());
    assert_eq!(queue.wake_all(), 1);
    assert_eq!((old.count(), new.count()), (0, 1));
    assert!(new.poll(&mut waiting).is_ready());
}

#[test]
fn it_works_under_another_executor() {
    let (mut pool, queue, log) = (LocalPool::new(), Rc::new(WaitQueue::new()), Log::new());
    let waiting = wait_then_record(queue.clone(), log.clone(), 1);
    pool.spawner().spawn_local(waiting).unwrap();
    pool.run_until_stalled();
    assert!(fred_executor::run(async { queue.wake_one() }));
    pool.run();
    assert_eq!(log.take(), [1]);
}

#[test]
fn a_waker_may_use_the_queue_when_it_is_woken_or_dropped() {
    thread_local!(static QUEUE: WaitQueue = const { WaitQueue::new() });
    struct Meddler;
    impl Wake for Meddler {
        fn wake(self: Arc<Self>) {
            QUEUE.with(|queue| queue.wake_one());
        }
    }
    impl Drop for Meddler {
        fn drop(&mut self) {
            QUEUE.with(|queue| assert!(queue.wait().now_or_never().is_none()));
        }
    }
    QUEUE.with(|queue| {
        let meddle = |waiting: &mut std::pin::Pin<Box<_>>| {
            let waker = Waker::from(Arc::new(Meddler));
            assert!(FutureExt::poll_unpin(waiting, &mut Context::from_waker(&waker)).is_pending());
        };
        let [mut woken, mut cancelled] = [(); 2].map(|()| Box::pin(queue.wait()));
        meddle(&mut woken);
        meddle(&mut woken);
        meddle(&mut cancelled);
        drop(cancelled);
        let (_next, wakes) = waiter(queue);
        queue.wake_one();
        assert_eq!(wakes.count(), 1);
    });
}

#[test]
fn tickets_carry_data_and_say_how_they_were_woken() {
    let (queue, wakes) = (WaitQueue::<u8>::default(), Wakes::new());
    let waker = Waker::from(wakes.clone());
    let mut cx = Context::from_waker(&waker);
    let [mut a, mut b, mut c, mut d] = [5, 1, 2, 3].map(|needs| queue.enqueue(needs, &waker));
    assert!(!queue.wake_front_if(|needs| {
        *needs -= 1;
        false
    }));
    assert!(queue.poll(&mut a, &mut cx).is_pending());
    assert!(queue.wake_front_if(|needs| *needs == 4));
    assert_eq!(queue.cancel(&mut c), Some((2, None)));
    assert_eq!((queue.wake_all(), wakes.count()), (2, 3));

    assert_eq!(queue.cancel(&mut a), Some((4, Some(Woken::Alone))));
    assert_eq!(queue.cancel(&mut b), Some((1, Some(Woken::WithAll))));
    assert_eq!(
        queue.poll(&mut d, &mut cx),
        Poll::Ready((3, Woken::WithAll))
    );
    assert!(d.is_idle() && queue.cancel(&mut d).is_none());
}

#[test]
fn a_ticket_of_another_queue_touches_no_stranger() {
    let [ours, theirs] = [(); 2].map(|()| WaitQueue::<u8>::default());
    let mut own = ours.enqueue(1, Waker::noop());
    let mut foreign = theirs.enqueue(2, Waker::noop());
    assert_says(panic_of(|| ours.cancel(&mut foreign)).text, &["queue"]);
    assert_eq!(ours.cancel(&mut own), Some((1, None)));
}

#[cfg(not(fred_no_recycle))]
#[test]
fn a_forgotten_waiter_only_takes_its_own_wake() {
    let queue = WaitQueue::new();
    std::mem::forget(waiter(&queue));
    let (_next, wakes) = waiter(&queue);
    assert!(queue.wake_one() && queue.wake_one());
    assert_eq!(wakes.count(), 1);
}

#[test]
fn a_dropped_queue_lets_go_of_the_wakers_of_uncancelled_tickets() {
    for waiters in 1..=3 {
        let (queue, wakes) = (WaitQueue::new(), Wakes::new());
        let enqueue = |_| queue.enqueue((), &wakes.clone().into());
        let _tickets = Vec::from_iter((0..waiters).map(enqueue));
        assert_eq!(Arc::strong_count(&wakes), 1 + waiters);
        drop(queue);
        assert_eq!((Arc::strong_count(&wakes), wakes.count()), (1, 0));
    }
}

#[test]
fn random_waits_wakes_and_cancels_match_a_plain_queue() {
    for seed in 0..50 {
        let (mut rng, queue) = (fastrand::Rng::with_seed(seed), WaitQueue::new());
        let (mut waiters, mut woken, mut line) = (Vec::new(), Vec::new(), VecDeque::<usize>::new());
        for _ in 0..300 {
            let mut wakes_one = false;
            match rng.u8(..20) {
                0 => {
                    assert_eq!(queue.wake_all(), line.len(), "seed {seed}");
                    line.drain(..)
                        .for_each(|index| woken[index] = Some(Woken::WithAll));
                }
                1..4 => {
                    assert_eq!(queue.wake_one(), !line.is_empty(), "seed {seed}");
                    wakes_one = true;
                }
                4..12 if !waiters.is_empty() => {
                    let index = rng.usize(waiters.len().saturating_sub(8)..waiters.len());
                    let taken: Option<(_, Arc<Wakes>)> = Option::take(&mut waiters[index]);
                    let Some((mut waiting, wakes)) = taken else {
                        continue;
                    };
                    let is_woken = Option::is_some(&woken[index]);
                    assert_eq!(wakes.count(), usize::from(is_woken), "seed {seed}");
                    if rng.bool() {
                        assert_eq!(wakes.poll(&mut waiting).is_ready(), is_woken, "seed {seed}");
                    } else {
                        wakes_one = woken[index] == Some(Woken::Alone);
                    }
                    line.retain(|waiting| *waiting != index);
                }
                _ => {
                    line.push_back(waiters.len());
                    waiters.push(Some(waiter(&queue)));
                    woken.push(None);
                }
            }
            if wakes_one && let Some(front) = line.pop_front() {
                woken[front] = Some(Woken::Alone);
            }
            assert_eq!(queue.len(), line.len(), "seed {seed}");
        }
    }
}

#[test]
fn a_cancelled_waiter_passes_wake_last_on_to_the_back() {
    let queue = WaitQueue::new();
    let [(_first, front), (_second, back), (chosen, _)] = [(); 3].map(|()| waiter(&queue));
    assert!(queue.wake_last());
    drop(chosen);
    assert_eq!((front.count(), back.count()), (0, 1));
}

#[test]
fn wake_last_ends_the_record_of_the_holder() {
    fred_executor::run(async {
        let (queue, log) = (Rc::new(WaitQueue::new()), Log::new());
        let [first, _] =
            [0, 1].map(|index| spawn(wait_then_record(queue.clone(), log.clone(), index)));
        until(|| queue.len() == 2).await;
        let holder = || match fred_executor::dump().task(first.id()).unwrap().waits[..] {
            [fred_executor::diagnostics::Wait::Queue { holder, .. }] => holder,
            ref waits => panic!("{waits:?}"),
        };
        queue.set_holder();
        assert_eq!(holder(), Some(fred_executor::current().id()));
        queue.wake_last();
        assert_eq!(holder(), None);
    });
}

#[test]
fn a_condition_that_fails_still_changes_a_usize() {
    let queue = WaitQueue::<usize>::default();
    let mut ticket = queue.enqueue(5, Waker::noop());
    assert!(!queue.wake_front_if(|lacking| {
        *lacking -= 2;
        *lacking == 0
    }));
    assert_eq!(queue.cancel(&mut ticket), Some((3, None)));
}

#[test]
fn a_waker_that_panics_strands_no_other_waiter() {
    struct Panics;
    impl std::task::Wake for Panics {
        fn wake(self: std::sync::Arc<Self>) {
            panic!("in a waker");
        }
    }
    let (queue, panics) = (WaitQueue::new(), std::sync::Arc::new(Panics).into());
    let tickets = [(); 3].map(|()| queue.enqueue((), &panics));
    assert_eq!(queue.wake_all(), 3);
    assert!(tickets.iter().all(|ticket| queue.is_woken(ticket)));
}
