//! What exploration reaches: lanes, delays and sockets.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use fred_executor::testing::Explorer;
use fred_executor::time::{Instant, sleep, timeout};
use fred_executor::{Lane, policy, spawn, yield_now};
use futures::StreamExt;
use futures::channel::mpsc::unbounded;

use crate::support::{HOUR, Log, assert_says, ms};

async fn expect_spawn_order(lane: Lane) {
    let log = Log::new();
    futures::future::try_join_all([1, 2, 3].map(|step| lane.spawn(log.record(step))))
        .await
        .unwrap();
    assert_eq!(log.take(), [1, 2, 3]);
}

#[test]
fn it_reorders_a_lane_unless_that_keeps_its_policy() {
    let (explorer, fifo) = (Explorer::new().seeds(20), || Lane::new(policy::Fifo));
    assert!(explorer.try_run(|| expect_spawn_order(fifo())).is_err());
    let set_later = || async {
        let lane = Lane::new(policy::Lifo);
        lane.spawn(async {}).await.unwrap();
        lane.set_policy(policy::Fifo);
        expect_spawn_order(lane).await;
    };
    assert!(explorer.try_run(set_later).is_err());
    explorer.run(|| expect_spawn_order(fifo().keep_policy()));
    explorer.keep_lane_policies().run(set_later);
}

/// A client asks a bank, through a relay, to pay in once. It asks again whenever it has waited 100 ms.
async fn pay_in(ignores_repeats: bool) {
    let ((to_relay, mut relay), (to_bank, mut bank), (to_client, mut client)) =
        (unbounded(), unbounded(), unbounded());
    let balance = Rc::new(Cell::new(0));
    let account = balance.clone();
    spawn(async move {
        while let Some(request) = relay.next().await {
            sleep(ms(5)).await;
            to_bank.unbounded_send(request).unwrap();
        }
    });
    let bank = spawn(async move {
        let mut seen = HashSet::new();
        while let Some(request) = bank.next().await {
            if seen.insert(request) || !ignores_repeats {
                account.update(|balance| balance + 10);
            }
            _ = to_client.unbounded_send(request);
        }
    });
    loop {
        to_relay.unbounded_send("request 1").unwrap();
        if timeout(ms(100), client.next()).await.is_ok() {
            break;
        }
    }
    drop(to_relay);
    bank.await.unwrap();
    assert_eq!(balance.get(), 10, "paid twice");
}

#[test]
fn delays_find_a_missing_check_for_repeats_after_a_retry() {
    Explorer::new().run(|| pay_in(false));
    let explorer = Explorer::new().delays(ms(200));
    let failure = explorer.try_run(|| pay_in(false)).unwrap_err();
    assert_says(&failure, &["paid twice"]);
    assert!(explorer.try_seed(failure.seed(), || pay_in(false)).is_err());
    explorer.run(|| pay_in(true));
}

#[test]
fn no_delay_is_longer_than_its_maximum_or_loses_a_task() {
    let longest = Rc::new(Cell::new(ms(0)));
    Explorer::new().seeds(32).delays(ms(10)).run(|| {
        let longest = longest.clone();
        async move {
            let lane = Lane::new(policy::Lifo).max_in_flight(2).keep_policy();
            let tasks = [(); 9].map(|()| lane.spawn(yield_now()));
            for _ in 0..100 {
                let before = Instant::now();
                yield_now().await;
                longest.update(|longest| longest.max(before.elapsed()));
            }
            tasks[0].abort();
            futures::future::join_all(tasks).await;
        }
    });
    assert!((ms(9)..=ms(10)).contains(&longest.get()), "{longest:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_clock_does_not_outrun_bytes_on_loopback() {
    use fred_executor::net::{TcpListener, TcpStream};
    use futures::{AsyncReadExt, AsyncWriteExt};

    // Small writes wait for an acknowledgement, and large ones for room at the other end.
    for size in [4, 3_000_000] {
        Explorer::new().seeds(3).run(move || async move {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let mut client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            spawn(async move {
                let ((mut stream, _), mut request) =
                    (listener.accept().await.unwrap(), vec![0; 4 + size]);
                while stream.read_exact(&mut request).await.is_ok()
                    && stream.write_all(b"k").await.is_ok()
                {}
            });
            let (start, body) = (Instant::now(), vec![7; size]);
            for _ in 0..5 {
                let exchange = async {
                    client.write_all(b"len:").await?;
                    client.write_all(&body).await?;
                    client.read_exact(&mut [0]).await
                };
                timeout(HOUR, exchange).await.unwrap().unwrap();
            }
            assert_eq!(start.elapsed(), ms(0));
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_peer_that_never_reads_does_not_stop_the_clock() {
    use fred_executor::net::{TcpListener, TcpStream};
    use futures::AsyncWriteExt;

    Explorer::new().seeds(1).run(|| async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        assert!(
            timeout(HOUR, client.write_all(&vec![0; 64 << 20]))
                .await
                .is_err()
        );
        for _ in 0..10_000 {
            sleep(HOUR / 2).await;
        }
    });
}

#[test]
fn a_scopes_tasks_are_reordered_on_the_virtual_clock_and_listed_in_a_failure() {
    let steps = [1, 2];
    let failure = Explorer::new().try_run_scoped(async |scope| {
        let log = Log::new();
        scope.spawn(sleep(HOUR));
        let tasks = steps.each_ref().map(|step| scope.spawn(log.record(*step)));
        futures::future::try_join_all(tasks).await.unwrap();
        assert_eq!(log.take(), steps);
    });
    assert_says(failure.unwrap_err(), &["FRED_SEED", "[2, 1]", file!()]);

    let stuck = Explorer::new().try_run_scoped(async |scope| {
        let builder = fred_executor::task::Builder::new().name("stuck");
        builder.spawn_scoped(scope, std::future::pending::<()>());
    });
    assert_says(stuck.unwrap_err(), &["deadlock", "stuck"]);
}
