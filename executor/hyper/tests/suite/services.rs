//! The kinds of service and listener.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Context, Poll};

use axum::{Extension, Router};
use fred_executor::net::TcpStream;
use fred_executor::spawn;
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use hyper::{Request, Response};

use crate::support::*;

async fn fetch(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> String {
    let mut reply = String::new();
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

#[test]
fn a_handler_is_told_its_own_peers_address() {
    run(async || {
        let tell = async |Extension(peer): Extension<SocketAddr>| peer.to_string();
        let server = fred_hyper::serve(listen().await, Router::new().fallback(tell));
        let address = server.local_addr().unwrap();
        spawn(server.with_connect_info(|peer| peer).into_future());
        for _ in 0..2 {
            let client = TcpStream::connect(address).await.unwrap();
            let own = client.local_addr().unwrap();
            assert_eq!(fetch(client).await, own.to_string());
        }
    });
}

/// A tower service that is not `Send`, and answers with how often it has been asked if it is ready.
#[derive(Clone)]
struct Reluctant(Rc<Cell<u32>>);

impl<B> tower_service::Service<Request<B>> for Reluctant {
    type Response = Response<String>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.0.update(|count| count + 1);
        if self.0.get() < 3 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<B>) -> Self::Future {
        ready(Ok(Response::new(self.0.get().to_string())))
    }
}

#[test]
fn a_tower_service_is_called_once_it_is_ready() {
    run(async || {
        let server = fred_hyper::serve(listen().await, Reluctant(Rc::default()));
        let address = server.local_addr().unwrap();
        spawn(server.into_future());
        assert_eq!(fetch(TcpStream::connect(address).await.unwrap()).await, "3");
    });
}

#[cfg(unix)]
#[fred_executor::test]
async fn a_unix_socket_can_be_served() {
    use fred_executor::net::{UnixListener, UnixStream};

    let path = std::env::temp_dir().join(format!("fred-hyper-{}", std::process::id()));
    let listener = UnixListener::bind(&path).unwrap();
    let client = UnixStream::connect(&path).await;
    std::fs::remove_file(path).unwrap();
    spawn(fred_hyper::serve(listener, Site).into_future());
    assert_eq!(fetch(client.unwrap()).await, "done");
}

#[test]
fn hypers_settings_can_be_changed() {
    run(async || {
        let configure = |builder: &mut fred_hyper::Builder| _ = builder.http1().max_headers(1);
        let server = Server::start(site().await.configure(configure));
        for (headers, is_allowed) in [("a: 1\r\n", true), ("a: 1\r\nb: 2\r\n", false)] {
            let request = format!("GET / HTTP/1.1\r\n{headers}\r\n");
            let mut client = server.send(&request).await;
            assert_eq!(is_answered(&mut client).await, is_allowed);
        }
    });
}
