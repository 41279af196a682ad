//! The futures crate's macros, collections and channels.

use std::pin::pin;
use std::thread;
use std::time::Duration;

use fred_executor::spawn;
use fred_executor::testing::{Explorer, rng};
use fred_executor::time::{Instant, interval, sleep};
use futures::channel::{mpsc, oneshot};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt, join, select};

use crate::under_each_policy;

const SECOND: Duration = Duration::from_secs(1);

fn explore<F: Future<Output = ()> + 'static>(test: fn() -> F) {
    Explorer::new().seeds(16).run(test);
}

#[test]
fn join_waits_for_the_slowest() {
    explore(|| async {
        let start = Instant::now();
        let (sender, receiver) = oneshot::channel();
        let task = spawn(sleep(2 * SECOND).map(|()| sender.send(7)));
        let (sent, received, ()) = join!(task, receiver, sleep(3 * SECOND));
        assert_eq!((sent.unwrap(), received), (Ok(()), Ok(7)));
        assert_eq!(start.elapsed(), 3 * SECOND);
    });
}

#[test]
fn a_select_loop_loses_no_message_and_no_tick() {
    explore(|| async {
        let (mut sender, mut numbers) = mpsc::channel(1);
        spawn(async move {
            for number in 0..50 {
                sleep(rng().u32(..3) * SECOND).await;
                sender.send(number).await.unwrap();
            }
        });
        let mut ticks = interval(SECOND).fuse();
        let mut end = pin!(sleep(100 * SECOND + SECOND / 2).fuse());
        let (mut received, mut tick_count) = (Vec::new(), 0);
        loop {
            select! {
                number = numbers.select_next_some() => received.push(number),
                _ = ticks.next() => tick_count += 1,
                () = end => break,
            }
        }
        assert_eq!((received, tick_count), (Vec::from_iter(0..50), 101));
    });
}

#[test]
fn futures_unordered_yields_in_the_order_of_the_deadlines() {
    explore(|| async {
        let mut delays = Vec::from_iter(1..=300);
        rng().shuffle(&mut delays);
        let wait = |delay| sleep(delay * SECOND).map(move |()| delay);
        let waits: FuturesUnordered<_> = delays.into_iter().map(wait).collect();
        assert_eq!(waits.collect::<Vec<u32>>().await, Vec::from_iter(1..=300));
    });
}

#[test]
fn a_bounded_channel_carries_messages_from_another_executors_thread() {
    under_each_policy(|| async {
        let (sender, numbers) = mpsc::channel(2);
        let feed = futures::stream::iter(0..2000).map(Ok).forward(sender);
        let feeder = thread::spawn(|| futures::executor::block_on(feed));
        assert_eq!(numbers.collect::<Vec<_>>().await, Vec::from_iter(0..2000));
        feeder.join().unwrap().unwrap();
    });
}
