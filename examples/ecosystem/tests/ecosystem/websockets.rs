//! WebSockets on fred-hyper's HTTP port, with async-tungstenite and no tokio runtime.

use std::io;
use std::net::SocketAddr;

use async_tungstenite::WebSocketStream;
use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::server::create_response_with_body;
use async_tungstenite::tungstenite::protocol::Role;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::get;
use fred_executor::net::TcpStream;
use fred_executor::{JoinHandle, spawn};
use fred_hyper::Io;
use fred_sync::CancellationToken;
use futures::StreamExt;

use crate::under_each_policy;
use crate::web::{fetch, listen};

/// Echoes until `goodbye` is cancelled, and then closes the WebSocket.
async fn upgrade(State(goodbye): State<CancellationToken>, request: Request) -> Response {
    let response = create_response_with_body(&request, Body::empty).unwrap();
    spawn(async move {
        let stream = Io::new(hyper::upgrade::on(request).await.unwrap());
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        while let Some(message) = goodbye.run_until_cancelled(socket.next()).await {
            let Some(Ok(message)) = message else { return };
            socket.send(message).await.unwrap();
        }
        socket.close(None).await.unwrap();
    });
    response
}

async fn start(
    stop: &CancellationToken,
    goodbye: &CancellationToken,
) -> (SocketAddr, JoinHandle<io::Result<()>>) {
    let app = Router::new()
        .route("/", get(async || "plain"))
        .route("/socket", get(upgrade))
        .with_state(goodbye.clone());
    let (listener, address) = listen().await;
    let server = fred_hyper::serve(listener, app)
        .shutdown_timeout(None)
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    (address, spawn(server.into_future()))
}

pub async fn connect(address: SocketAddr) -> WebSocketStream<TcpStream> {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let handshake = async_tungstenite::client_async(format!("ws://{address}/socket"), stream);
    handshake.await.unwrap().0
}

pub async fn is_echoed(socket: &mut WebSocketStream<TcpStream>, message: Message) -> bool {
    socket.send(message.clone()).await.unwrap();
    socket.next().await.unwrap().unwrap() == message
}

#[test]
fn a_websocket_shares_the_port_with_plain_requests() {
    under_each_policy(|| async {
        let never = CancellationToken::new();
        let (address, _) = start(&never, &never).await;
        let mut socket = connect(address).await;
        assert!(is_echoed(&mut socket, "hello".into()).await);
        assert_eq!(fetch(format!("http://{address}/")).await, "plain");
        assert!(is_echoed(&mut socket, b"0123456".repeat(100_000).into()).await);
    });
}

#[test]
fn a_graceful_shutdown_leaves_upgraded_connections_to_their_tasks() {
    under_each_policy(|| async {
        let (stop, goodbye) = (CancellationToken::new(), CancellationToken::new());
        let (address, server) = start(&stop, &goodbye).await;
        let mut sockets = [connect(address).await, connect(address).await];

        stop.cancel();
        server.await.unwrap().unwrap();
        for socket in &mut sockets {
            assert!(is_echoed(socket, "still here".into()).await);
        }
        goodbye.cancel();
        for socket in &mut sockets {
            assert!(socket.next().await.unwrap().unwrap().is_close());
        }
    });
}
