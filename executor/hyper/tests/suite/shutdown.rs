//! Stopping, gracefully and not.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::time::Duration;

use fred_executor::net::TcpStream;
use fred_executor::task::coop::consume_budget;
use fred_executor::time::{Instant, sleep};
use fred_executor::{spawn, stats};
use fred_sync::CancellationToken;
use futures::AsyncWriteExt;
use hyper::Response;
use hyper::service::service_fn;

use crate::support::*;

#[test]
fn idle_connections_close_at_once_and_busy_ones_finish() {
    run(async || {
        let server = Server::start(site().await);
        let (mut silent, mut idle) = (server.send("").await, server.request("/").await);
        assert!(is_answered(&mut idle).await);
        let (mut busy, (client, _)) = (server.request("/10s").await, server.http2().await);
        let stream = spawn(async move { client.get("/10s").await });
        sleep(SECOND).await;

        let start = Instant::now();
        server.stop.cancel();
        assert_eq!(closed(&mut silent).await + closed(&mut idle).await, 0);
        assert!(TcpStream::connect(server.address).await.is_err());
        assert_eq!(start.elapsed(), Duration::ZERO);
        server.task.await.unwrap().unwrap();
        assert_eq!(start.elapsed(), 9 * SECOND);
        assert!(is_answered(&mut busy).await);
        assert_eq!(stream.await.unwrap().unwrap(), "done");
    });
}

#[test]
fn what_outlasts_the_timeout_is_cut_off_and_counted() {
    run(async || {
        let before = stats().live;
        let server = Server::start(site().await.shutdown_timeout(5 * SECOND));
        let (mut stuck, (client, _)) = (server.request("/never").await, server.http2().await);
        let stream = spawn(async move { client.get("/never").await });
        sleep(SECOND).await;

        let start = Instant::now();
        server.stop.cancel();
        let error = server.task.await.unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TimedOut);
        assert!(error.to_string().contains("cut off 2 "), "{error}");
        assert_eq!(closed(&mut stuck).await, 0);
        assert!(stream.await.unwrap().is_err());
        assert_eq!(start.elapsed(), 5 * SECOND);
        sleep(SECOND).await;
        assert_eq!(stats().live, before);
    });
}

#[test]
fn a_handler_that_spends_every_budget_is_cut_off_too() {
    fred_executor::run(async {
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        let spin = service_fn(move |_| {
            stop.cancel();
            async {
                for _ in 0..1_000_000 {
                    consume_budget().await;
                }
                Ok::<_, Infallible>(Response::new(String::new()))
            }
        });
        let server = fred_hyper::serve(listen().await, spin).with_graceful_shutdown(stopped);
        let address = server.local_addr().unwrap();
        let mut client = TcpStream::connect(address).await.unwrap();
        client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        assert!(server.shutdown_timeout(Duration::ZERO).await.is_err());
        assert_eq!(closed(&mut client).await, 0);
    });
}

#[test]
fn dropping_the_server_leaves_no_task_or_connection() {
    run(async || {
        let before = stats().live;
        let server = Server::start(site().await);
        let mut stuck = server.request("/never").await;
        sleep(SECOND).await;
        let start = Instant::now();
        server.task.abort();
        closed(&mut stuck).await;
        assert_eq!((start.elapsed(), stats().live), (Duration::ZERO, before));
    });
}
