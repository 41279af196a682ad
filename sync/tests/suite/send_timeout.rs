//! `mpsc::Sender::send_timeout`.

#![cfg(feature = "time")]

use fred_executor::Executor;
use fred_executor::time::{Clock, Duration, Instant, sleep};
use fred_sync::mpsc::error::SendTimeoutError::{Closed, Timeout};
use fred_sync::mpsc::{Receiver, Sender, channel};
use futures::join;

const SECOND: Duration = Duration::from_secs(1);

fn with_full_channel(test: impl AsyncFnOnce(Sender<u8>, Receiver<u8>)) {
    let (sender, receiver) = channel(1);
    sender.try_send(0).unwrap();
    let executor = Executor::builder().clock(Clock::Virtual).build();
    executor.block_on(test(sender, receiver));
}

#[test]
fn a_sender_that_times_out_gets_its_message_back_and_gives_up_its_place() {
    with_full_channel(async |sender, mut receiver| {
        let start = Instant::now();
        let sent = join!(
            async { (sender.send_timeout(1, SECOND).await, start.elapsed()) },
            sender.send_timeout(2, 3 * SECOND),
            async {
                sleep(2 * SECOND).await;
                [receiver.recv().await, receiver.recv().await]
            }
        );
        assert_eq!(
            sent,
            ((Err(Timeout(1)), SECOND), Ok(()), [Some(0), Some(2)])
        );
    });
}

#[test]
fn closing_the_channel_ends_the_wait() {
    with_full_channel(async |sender, receiver| {
        let (sent, ()) = join!(sender.send_timeout(1, Duration::MAX), async move {
            sleep(SECOND).await;
            drop(receiver);
        });
        assert_eq!(sent, Err(Closed(1)));
    });
}

#[test]
fn with_room_it_never_times_out_even_when_the_budget_runs_out() {
    fred_executor::run(async {
        let (sender, _receiver) = channel(1000);
        for message in 0..1000 {
            assert_eq!(sender.send_timeout(message, Duration::ZERO).await, Ok(()));
        }
    });
}
