//! An axum application on fred-hyper, with no tokio runtime.

use std::net::SocketAddr;
use std::rc::Rc;
use std::thread;

use axum::Router;
use axum::extract::{ConnectInfo, Path, State};
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use fred_executor::net::TcpStream;
use fred_executor::{Spawner, spawn, spawn_blocking, yield_now};
use futures::future::join_all;
use futures::{AsyncReadExt, AsyncWriteExt, stream};

use crate::under_each_policy;
use crate::web::{fetch, listen, start};

/// Answers each connection with what it was sent, in capitals.
async fn start_backend() -> SocketAddr {
    let (listener, address) = listen().await;
    spawn(async move {
        loop {
            let (mut stream, mut text) = (listener.accept().await.unwrap().0, String::new());
            stream.read_to_string(&mut text).await.unwrap();
            let reply = text.to_uppercase();
            stream.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    address
}

async fn shout(State(backend): State<SocketAddr>, Path(word): Path<String>) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(backend).await.unwrap(), String::new());
    stream.write_all(word.as_bytes()).await.unwrap();
    stream.close().await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();

    let here = thread::current().id();
    let job = spawn_blocking(move || (thread::current().id(), reply + "!"));
    let (there, reply) = job.await.unwrap();
    assert_ne!(there, here);

    // The handler must be `Send`, but the task that it starts need not.
    let task = Spawner::current().spawn_with(move || async move {
        let reply = Rc::new(reply);
        yield_now().await;
        assert_eq!(thread::current().id(), here);
        format!("<{reply}>")
    });
    task.unwrap().await.unwrap()
}

#[test]
fn handlers_await_sockets_blocking_jobs_and_tasks() {
    under_each_policy(|| async {
        let app = Router::new().route("/shout/{word}", get(shout));
        let address = start(app.with_state(start_backend().await)).await;
        let ask = async |id| {
            let reply = fetch(format!("http://{address}/shout/word{id}")).await;
            assert_eq!(reply, format!("<WORD{id}!>"));
        };
        join_all((0..20).map(ask)).await;
    });
}

#[test]
fn connect_info_extracts_the_peers_address() {
    under_each_policy(|| async {
        let tell = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.to_string();
        let (listener, address) = listen().await;
        let server = fred_hyper::serve(listener, Router::new().fallback(tell));
        spawn(server.with_connect_info(ConnectInfo).into_future());
        let (mut client, mut reply) = (TcpStream::connect(address).await.unwrap(), String::new());
        client.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        client.read_to_string(&mut reply).await.unwrap();
        assert!(reply.ends_with(&client.local_addr().unwrap().to_string()));
    });
}

#[test]
fn server_sent_events_need_no_tokio_without_a_keep_alive() {
    under_each_policy(|| async {
        let event = |data| std::io::Result::Ok(Event::default().data(data));
        let events = move || async move { Sse::new(stream::iter(["a", "b"].map(event))) };
        let address = start(Router::new().fallback(events)).await;
        let body = fetch(format!("http://{address}/")).await;
        assert_eq!(body, "data: a\n\ndata: b\n\n");
    });
}
