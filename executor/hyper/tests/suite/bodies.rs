//! Clients that stall in the body of a request.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::post;
use fred_executor::net::TcpStream;
use fred_executor::spawn;
use fred_executor::time::{Instant, sleep};
use fred_hyper::Io;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::client::conn::http2;
use hyper::{Request, StatusCode};

use crate::support::*;

const THREE_BYTES: &str = "content-length: 3\r\n\r\n";

fn app() -> Router {
    let slow = async |body: Body| {
        sleep(100 * SECOND).await;
        body.collect().await.unwrap();
        sleep(100 * SECOND).await;
        "done"
    };
    let elsewhere = async |mut body: Body| {
        let reader = std::thread::spawn(move || while body.frame().now_or_never().is_some() {});
        reader.join().unwrap();
        "done"
    };
    Router::new()
        .route("/", post(async |_: Bytes| "done"))
        .route("/slow", post(slow))
        .route("/elsewhere", post(elsewhere))
}

/// Serves the app with the default settings.
async fn start() -> SocketAddr {
    let server = fred_hyper::serve(listen().await, app());
    let address = server.local_addr().unwrap();
    spawn(server.into_future());
    address
}

async fn begin_post(address: SocketAddr, path: &str, rest: &str) -> TcpStream {
    let mut client = TcpStream::connect(address).await.unwrap();
    let text = format!("POST {path} HTTP/1.1\r\n{rest}");
    client.write_all(text.as_bytes()).await.unwrap();
    client
}

#[test]
fn a_client_whose_body_stalls_is_refused_and_dropped_on_time() {
    run(async || {
        let address = start().await;
        let chunked = "transfer-encoding: chunked\r\n\r\n1\r\na\r\n";
        for sent in [THREE_BYTES, &format!("{THREE_BYTES}a"), chunked] {
            let (start, mut reply) = (Instant::now(), String::new());
            let mut client = begin_post(address, "/", sent).await;
            client.read_to_string(&mut reply).await.unwrap();
            assert_eq!(start.elapsed(), 60 * SECOND, "{sent:?}");
            assert!(
                reply.starts_with("HTTP/1.1 400") && reply.contains("body_read_timeout"),
                "{reply}"
            );
        }
    });
}

#[test]
fn an_http2_stream_whose_body_stalls_is_refused_and_its_connection_then_idles_out() {
    run(async || {
        let stream = TcpStream::connect(start().await).await.unwrap();
        let handshake = http2::handshake(fred_hyper::Executor, Io::new(stream));
        let (mut client, connection) = handshake.await.unwrap();
        let (connection, start) = (spawn(connection), Instant::now());
        let body = StreamBody::new(stream::pending::<Result<Frame<Bytes>, Infallible>>());
        let request = Request::post("http://test/").body(body).unwrap();
        let status = client.send_request(request).await.unwrap().status();
        assert_eq!(
            (status, start.elapsed()),
            (StatusCode::BAD_REQUEST, 60 * SECOND)
        );
        _ = connection.await.unwrap();
        assert_eq!(start.elapsed(), 90 * SECOND);
    });
}

#[test]
fn a_body_that_comes_slowly_is_not_refused() {
    run(async || {
        let mut client = begin_post(start().await, "/", THREE_BYTES).await;
        for _ in 0..3 {
            sleep(45 * SECOND).await;
            client.write_all(b"a").await.unwrap();
        }
        assert!(is_answered(&mut client).await);
    });
}

#[test]
fn the_handlers_own_time_does_not_count() {
    run(async || {
        let mut client = begin_post(start().await, "/slow", THREE_BYTES).await;
        sleep(150 * SECOND).await;
        client.write_all(b"abc").await.unwrap();
        assert!(is_answered(&mut client).await);
    });
}

#[test]
fn a_body_can_be_awaited_outside_the_executor() {
    run(async || {
        let mut client = begin_post(start().await, "/elsewhere", THREE_BYTES).await;
        assert!(is_answered(&mut client).await);
    });
}

#[test]
fn the_deadline_can_be_changed_or_lifted() {
    run(async || {
        for (limit, pause) in [
            (Some(SECOND), 2),
            (None, 10_000),
            (Some(Duration::MAX), 10_000),
        ] {
            let server = fred_hyper::serve(listen().await, app()).body_read_timeout(limit);
            let mut client = begin_post(server.local_addr().unwrap(), "/", THREE_BYTES).await;
            spawn(server.into_future());
            sleep(pause * SECOND).await;
            _ = client.write_all(b"abc").await;
            assert_eq!(is_answered(&mut client).await, limit != Some(SECOND));
        }
    });
}

#[test]
fn a_stalled_body_holds_up_a_shutdown_only_until_its_timeout() {
    run(async || {
        let server = fred_hyper::serve(listen().await, app()).body_read_timeout(None);
        let _client = begin_post(server.local_addr().unwrap(), "/", THREE_BYTES).await;
        let start = Instant::now();
        assert!(server.with_graceful_shutdown(sleep(SECOND)).await.is_err());
        assert_eq!(start.elapsed(), 31 * SECOND);
    });
}
