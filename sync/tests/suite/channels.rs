//! What the comparison with tokio cannot show: mpmc, streams, drops and misuse.

use std::rc::Rc;

use fred_executor::{Executor, policy, spawn, yield_now};
use fred_sync::broadcast::error::RecvError;
use fred_sync::{broadcast, mpmc, mpsc, oneshot, watch};
use futures::StreamExt;

use crate::step::{Stepped, at_once, panic_of, waiting};

#[test]
fn many_receivers_get_each_message_once_in_any_order_of_tasks() {
    for seed in 0..50 {
        let executor = Executor::builder().policy(policy::Random::new(seed));
        let mut received = executor.build().block_on(async {
            let (tx, rx) = mpmc::channel(2);
            for first in [0, 30, 60] {
                let tx = tx.clone();
                spawn(async move {
                    for number in first..first + 30 {
                        tx.send(number).await.unwrap();
                    }
                });
            }
            drop(tx);
            let workers = [0, 1, 2].map(|worker| {
                let (mut rx, mut got) = (rx.clone(), Vec::new());
                spawn(async move {
                    while let Some(number) = match worker + seed % 2 {
                        0 => rx.next().await,
                        _ => rx.recv().await,
                    } {
                        got.push(number);
                        yield_now().await;
                    }
                    got
                })
            });
            futures::future::try_join_all(workers)
                .await
                .unwrap()
                .concat()
        });
        received.sort();
        assert!(received.into_iter().eq(0..90), "seed {seed}");
    }
}

#[test]
fn an_abandoned_stream_does_not_swallow_a_wake_up() {
    let (tx, rx) = mpmc::unbounded_channel();
    let mut stream = rx.clone();
    drop(waiting(stream.next()));
    let worker = waiting(rx.recv());
    tx.send(1).unwrap();
    assert_eq!(worker.finish(), Some(1));
}

#[test]
fn a_message_wakes_one_worker_after_a_stream_was_polled() {
    let (tx, mut rx) = mpmc::unbounded_channel();
    drop(waiting(rx.next()));
    let workers = [(); 4].map(|()| waiting(rx.recv()));
    for sent in 1..=4 {
        tx.send(sent).unwrap();
        let woken = workers.iter().filter(|worker| worker.is_woken());
        assert_eq!(woken.count(), sent);
    }
    assert_eq!(workers.map(Stepped::finish), [1, 2, 3, 4].map(Some));
}

#[test]
fn a_message_wakes_streams_only_up_to_the_first_recv() {
    let (tx, rx) = mpmc::unbounded_channel();
    let [mut early, mut abandoned, mut late] = [(); 3].map(|()| rx.clone());
    let (early, worker) = (waiting(early.next()), waiting(rx.recv()));
    drop(waiting(abandoned.next()));
    let late = waiting(late.next());
    tx.send(1).unwrap();
    assert!(early.is_woken() && worker.is_woken() && !late.is_woken());
    drop((early, worker));
    assert_eq!(late.finish(), Some(1));
}

#[test]
fn an_abandoned_stream_of_any_channel_hides_no_message() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    drop(waiting(rx.next()));
    let next = waiting(rx.recv());
    tx.send(1).unwrap();
    assert_eq!(next.finish(), Some(1));

    let (tx, mut rx) = broadcast::channel(1);
    drop(waiting(rx.next()));
    let next = waiting(rx.recv());
    tx.send(2).unwrap();
    assert_eq!(next.finish(), Ok(2));

    let (tx, mut rx) = watch::channel(0);
    drop(waiting(rx.next()));
    let next = waiting(rx.changed());
    tx.send(3).unwrap();
    assert!(next.finish().is_ok());
}

#[test]
fn only_the_last_of_many_receivers_closes_the_channel() {
    let (tx, first) = mpmc::channel(1);
    let second = first.clone();
    tx.try_send(1).unwrap();
    let blocked = waiting(tx.send(2));
    drop(first);
    assert_eq!((second.receiver_count(), second.len()), (1, 1));
    assert!(!blocked.is_woken() && !second.is_closed());
    drop(second);
    assert_eq!(blocked.finish().unwrap_err().0, 2);
}

#[test]
fn receivers_are_streams() {
    let (tx, rx) = mpsc::channel(2);
    let all = waiting(rx.collect::<Vec<_>>());
    tx.try_send(1).unwrap();
    drop(tx);
    assert_eq!(all.finish(), [1]);

    let (tx, rx) = mpsc::unbounded_channel();
    let all = waiting(rx.collect::<Vec<_>>());
    tx.send(2).unwrap();
    drop(tx);
    assert_eq!(all.finish(), [2]);

    let (tx, rx) = watch::channel(0);
    let all = waiting(rx.collect::<Vec<_>>());
    tx.send(3).and(tx.send(4)).unwrap();
    drop(tx);
    assert_eq!(all.finish(), [4]);

    let (tx, rx) = broadcast::channel(1);
    let all = waiting(rx.collect::<Vec<_>>());
    tx.send(5).and(tx.send(6)).unwrap();
    drop(tx);
    assert_eq!(all.finish(), [Err(RecvError::Lagged(1)), Ok(6)]);
}

#[test]
fn dropping_the_receiver_drops_unread_messages() {
    let message = Rc::new(());
    let (queue_tx, queue_rx) = mpsc::unbounded_channel();
    let (once_tx, once_rx) = oneshot::channel();
    let (all_tx, all_rx) = broadcast::channel(4);
    queue_tx.send(message.clone()).unwrap();
    once_tx.send(message.clone()).unwrap();
    all_tx.send(message.clone()).unwrap();
    assert_eq!(Rc::strong_count(&message), 4);
    drop((queue_rx, once_rx, all_rx));
    assert_eq!(Rc::strong_count(&message), 1);
}

#[test]
fn a_message_sent_with_a_permit_that_outlived_the_receiver_is_dropped() {
    let (tx, rx) = mpsc::channel(2);
    let (borrowed, owned) = (tx.try_reserve(), tx.clone().try_reserve_owned());
    let [(first, first_reply), (second, second_reply)] = [(); 2].map(|()| oneshot::channel::<()>());
    drop(rx);
    borrowed.unwrap().send(first);
    owned.unwrap().send(second);
    assert!(at_once(first_reply).is_err() && at_once(second_reply).is_err());
}

#[test]
fn misuse_names_the_remedy() {
    assert!(panic_of(|| mpsc::channel::<u8>(0)).contains("unbounded_channel"));
    assert!(panic_of(|| broadcast::channel::<u8>(0)).contains("choose from 1"));

    let (tx, rx) = watch::channel(0);
    let borrowed = rx.borrow();
    assert!(panic_of(|| tx.send(1)).contains("drop every `watch::Ref`"));
    assert_eq!(*borrowed, 0);

    let (_, mut rx) = oneshot::channel::<u8>();
    at_once(&mut rx).unwrap_err();
    assert!(panic_of(|| at_once(&mut rx)).contains("is_terminated"));
}
