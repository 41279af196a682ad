//! Clients that stall.

use std::future::pending;
use std::io;
use std::time::Duration;

use fred_executor::net::TcpStream;
use fred_executor::time::{Instant, sleep, timeout};
use fred_hyper::ErrorKind::Client;
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const HTTP2_PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

#[test]
fn a_client_that_sends_no_whole_head_is_dropped_on_time() {
    run(async || {
        let server = Server::start(site().await);
        for sent in ["", "GET / HTTP/1.1\r\nhost", "PRI * HT", HTTP2_PREFACE] {
            let start = Instant::now();
            closed(&mut server.send(sent).await).await;
            assert_eq!(start.elapsed(), 30 * SECOND, "{sent:?}");
            server.has_reported(&[(Client, "127.0.0.1")]);
        }
    });
}

#[test]
fn the_deadline_counts_from_the_last_request_and_not_during_one() {
    run(async || {
        let server = Server::start(site().await);
        let mut client = server.request("/100s").await;
        for _ in 0..3 {
            assert!(is_answered(&mut client).await);
            sleep(20 * SECOND).await;
            client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
        }
        assert!(is_answered(&mut client).await);
        let start = Instant::now();
        closed(&mut client).await;
        assert_eq!(start.elapsed(), 30 * SECOND);
    });
}

#[test]
fn an_http2_connection_is_dismissed_only_when_it_is_idle() {
    run(async || {
        let server = Server::start(site().await);
        let (client, connection) = server.http2().await;
        assert_eq!(client.get("/100s").await.unwrap(), "done");
        sleep(25 * SECOND).await;
        assert_eq!(client.get("/").await.unwrap(), "done");
        let start = Instant::now();
        connection.await.unwrap();
        assert_eq!(start.elapsed(), 30 * SECOND);
    });
}

#[test]
fn an_http2_client_that_ignores_its_dismissal_is_dropped() {
    const SETTINGS: &[u8] = &[0, 0, 0, 4, 0, 0, 0, 0, 0];
    // These are the method GET, the scheme http and the path `/`, from HPACK's static table.
    const REQUEST: &[u8] = &[0, 0, 3, 1, 5, 0, 0, 0, 1, 0x82, 0x86, 0x84];
    run(async || {
        let (server, start) = (Server::start(site().await), Instant::now());
        let mut client = server.send(HTTP2_PREFACE).await;
        let frames = [SETTINGS, REQUEST].concat();
        client.write_all(&frames).await.unwrap();
        closed(&mut client).await;
        assert_eq!(start.elapsed(), 60 * SECOND);
        server.has_reported(&[(Client, "header_read_timeout")]);
    });
}

#[test]
fn the_deadline_can_be_lifted() {
    run(async || {
        for limit in [None, Some(Duration::MAX)] {
            let server = Server::start(site().await.header_read_timeout(limit));
            let mut client = server.send("").await;
            sleep(10_000 * SECOND).await;
            client.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
            assert!(is_answered(&mut client).await);
        }
    });
}

#[test]
fn a_handshake_that_stalls_holds_up_nobody_and_times_out() {
    let await_a_byte = async |mut stream: TcpStream| match stream.read(&mut [0]).await? {
        0 => pending().await,
        _ => io::Result::Ok(stream),
    };
    run(async || {
        let server = Server::start(site().await.with_handshake(await_a_byte));
        let (start, mut silent) = (Instant::now(), server.send("").await);
        assert!(is_answered(&mut server.send("!GET / HTTP/1.1\r\n\r\n").await).await);
        assert_eq!(start.elapsed(), Duration::ZERO);
        closed(&mut silent).await;
        assert_eq!(start.elapsed(), 30 * SECOND);
        server.has_reported(&[(Client, "no handshake")]);
    });
}

#[test]
fn a_client_that_does_not_read_is_dropped() {
    run(async || {
        let server = Server::start(site().await);
        let mut client = server.request("/flood").await;
        sleep(59 * SECOND).await;
        server.has_reported(&[]);
        sleep(2 * SECOND).await;
        server.has_reported(&[(Client, "write_timeout")]);
        assert!(closed(&mut client).await < FLOOD);
    });
}

#[test]
fn a_client_that_reads_slowly_is_not() {
    run(async || {
        let server = Server::start(site().await);
        let (mut client, mut part) = (server.request("/flood").await, vec![0; FLOOD / 4]);
        for _ in 0..4 {
            sleep(45 * SECOND).await;
            let read = timeout(SECOND, client.read_exact(&mut part)).await;
            read.unwrap().unwrap();
        }
    });
}
