//! hyper's own connections as server and as client, and what the other tests of HTTP share.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::sleep;
use fred_executor::{spawn, yield_now};
use fred_hyper::{Executor, Io, Timer};
use fred_sync::Barrier;
use futures::future::join_all;
use futures::join;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};

use crate::under_each_policy;

pub fn post(uri: &str, body: impl Into<Bytes>) -> Request<Full<Bytes>> {
    Request::post(uri).body(Full::new(body.into())).unwrap()
}

pub async fn body_of(response: Response<Incoming>) -> Bytes {
    response.into_body().collect().await.unwrap().to_bytes()
}

async fn echo(request: Request<Incoming>) -> hyper::Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    Ok(Response::new(Full::new(body)))
}

pub fn echo_service() -> Router {
    Router::new().fallback(async |body: Bytes| body)
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn connected_pair() -> (TcpStream, TcpStream) {
    let (listener, address) = listen().await;
    let (near, far) = join!(TcpStream::connect(address), listener.accept());
    let pair = (near.unwrap(), far.unwrap().0);
    pair.0
        .set_nodelay(true)
        .and(pair.1.set_nodelay(true))
        .unwrap();
    pair
}

pub async fn start(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    spawn(fred_hyper::serve(listener, app).into_future());
    address
}

/// The body at `uri`, by way of fred-hyper's client.
pub async fn fetch(uri: String) -> Bytes {
    let response = fred_hyper::client::<String>()
        .get(uri.parse().unwrap())
        .await;
    body_of(response.unwrap()).await
}

async fn http1_client(address: SocketAddr) -> http1::SendRequest<Full<Bytes>> {
    let stream = TcpStream::connect(address).await.unwrap();
    let (client, connection) = http1::handshake(Io::new(stream)).await.unwrap();
    spawn(connection);
    client
}

#[test]
fn http1_carries_small_and_large_bodies_on_many_connections() {
    under_each_policy(|| async {
        let address = start(echo_service()).await;
        let converse = async |id: u8| {
            let mut client = http1_client(address).await;
            for len in [0, 1, 100_000, 1 << 20] {
                client.ready().await.unwrap();
                let response = client.send_request(post("/", vec![id; len])).await;
                assert!(body_of(response.unwrap()).await == vec![id; len]);
            }
        };
        join_all((0..8).map(converse)).await;
    });
}

#[test]
fn http2_has_many_streams_in_flight_on_one_connection() {
    const STREAMS: u8 = 20;
    under_each_policy(|| async {
        let (near, far) = connected_pair().await;
        // No request is answered until all have arrived. Neither `Rc` is `Send`.
        let (all_here, served) = (Rc::new(Barrier::new(STREAMS.into())), Rc::new(Cell::new(0)));
        let count = served.clone();
        let service = service_fn(move |request| {
            let (all_here, count) = (all_here.clone(), count.clone());
            async move {
                let response = echo(request).await;
                all_here.wait().await;
                count.update(|count| count + 1);
                response
            }
        });
        let mut server = hyper::server::conn::http2::Builder::new(Executor);
        // Pings go by our timer.
        server
            .timer(Timer)
            .keep_alive_interval(Duration::from_millis(1));
        let server = spawn(server.serve_connection(Io::new(far), service));
        let (client, connection) = http2::handshake(Executor, Io::new(near)).await.unwrap();
        spawn(connection);

        let exchange = |id: u8| {
            let mut client = client.clone();
            async move {
                let response = client.send_request(post("http://test/", vec![id; 100_000]));
                assert!(body_of(response.await.unwrap()).await == vec![id; 100_000]);
            }
        };
        join_all((0..STREAMS).map(exchange)).await;
        assert_eq!(served.get(), STREAMS);
        assert!(!server.is_finished());
    });
}

#[test]
fn an_axum_router_routes_extracts_and_awaits_our_futures() {
    // axum wants its handlers' futures to be `Send`.
    async fn greet(State(greeting): State<&'static str>, Path(name): Path<String>) -> String {
        sleep(Duration::from_millis(1)).await;
        yield_now().await;
        format!("{greeting}, {name}")
    }
    under_each_policy(|| async {
        let router = Router::new().route("/greet/{name}", get(greet));
        let service = router.with_state("hello");
        let mut client = http1_client(start(service).await).await;
        let page = |uri| Request::get(uri).body(Full::default()).unwrap();
        for (request, status, body) in [
            (page("/greet/fred"), StatusCode::OK, "hello, fred"),
            (page("/nowhere"), StatusCode::NOT_FOUND, ""),
            (post("/greet/fred", ""), StatusCode::METHOD_NOT_ALLOWED, ""),
        ] {
            client.ready().await.unwrap();
            let response = client.send_request(request).await.unwrap();
            assert_eq!(response.status(), status);
            assert_eq!(body_of(response).await, body);
        }
    });
}
