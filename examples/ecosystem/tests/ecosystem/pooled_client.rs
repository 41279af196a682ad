//! hyper-util's pooled client on fred-hyper's connector, with no tokio runtime.

use std::collections::HashSet;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use fred_executor::time::{Clock, Instant};
use fred_executor::{spawn, yield_now};
use fred_hyper::{Connector, Executor};
use futures::future::join_all;
use futures::{AsyncReadExt, AsyncWriteExt};
use hyper::Uri;
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;

use crate::under_each_policy;
use crate::web::{body_of, listen};

/// Starts a server that tells each client its address, and so which connection it came on.
async fn start() -> Uri {
    let tell = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
    let (listener, address) = listen().await;
    let server = fred_hyper::serve(listener, Router::new().fallback(tell));
    spawn(server.with_connect_info(ConnectInfo).into_future());
    uri_of(address)
}

fn uri_of(address: SocketAddr) -> Uri {
    format!("http://{address}/").parse().unwrap()
}

async fn ask(client: &Client<Connector, String>, uri: &Uri) -> Bytes {
    body_of(client.get(uri.clone()).await.unwrap()).await
}

#[test]
fn requests_in_turn_reuse_their_connections() {
    under_each_policy(|| async {
        let (uri, client, mut connections) = (start().await, fred_hyper::client(), HashSet::new());
        for _ in 0..100 {
            connections.insert(ask(&client, &uri).await);
            yield_now().await;
        }
        // A task returns a connection to the pool, and the next request may come before it has run.
        assert!(connections.len() < 10, "{connections:?}");
    });
}

#[test]
fn requests_at_once_share_one_http2_connection() {
    under_each_policy(|| async {
        let client = Client::builder(Executor)
            .http2_only(true)
            .build(Connector::new());
        let uri = start().await;
        let connections = join_all((0..50).map(|_| ask(&client, &uri))).await;
        assert_eq!(HashSet::<Bytes>::from_iter(connections).len(), 1);
    });
}

#[fred_executor::test(clock = Clock::Virtual)]
async fn an_idle_connection_is_closed_by_our_clock() {
    let ((listener, address), client) = (listen().await, fred_hyper::client());
    let server = spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.read_exact(&mut [0]).await.unwrap();
        let reply = b"HTTP/1.1 204 No Content\r\n\r\n";
        stream.write_all(reply).await.unwrap();
        let start = Instant::now();
        stream.read_to_end(&mut Vec::new()).await.unwrap();
        start.elapsed()
    });
    ask(&client, &uri_of(address)).await;
    let idle = fred_executor::time::timeout(Duration::from_secs(1000), server).await;
    // The pool looks every 90 seconds for connections that have been idle for longer than that.
    assert!((90..=180).contains(&idle.unwrap().unwrap().as_secs()));
}

#[fred_executor::test]
async fn a_refused_connection_and_https_are_errors() {
    // This port is ours, and nothing listens on it.
    let socket = fred_executor::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (address, client) = (socket.local_addr().unwrap(), fred_hyper::client::<String>());
    for (scheme, kind) in [
        ("http", io::ErrorKind::ConnectionRefused),
        ("https", io::ErrorKind::InvalidInput),
    ] {
        let uri = format!("{scheme}://{address}/").parse().unwrap();
        let error = client.get(uri).await.unwrap_err();
        let cause = error.source().unwrap().downcast_ref::<io::Error>();
        assert_eq!(cause.unwrap().kind(), kind);
    }
}
