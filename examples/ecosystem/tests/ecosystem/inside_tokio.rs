//! Libraries that need tokio's runtime, used from our tasks under `run_until`.

use std::cell::Cell;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use axum::Router;
use axum::error_handling::HandleErrorLayer;
use axum::extract::{State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use fred_executor::time::{Clock, sleep};
use fred_executor::{Executor, Spawner, spawn, try_current};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use hyper::service::service_fn;
use tower::timeout::TimeoutLayer;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::in_tokio;
use crate::web::{echo_service, listen, start};
use crate::websockets::{connect, is_echoed};

const MOMENT: Duration = Duration::from_millis(1);

/// Each route calls tokio's runtime.
pub fn app_that_needs_tokio() -> Router {
    async fn echo(upgrade: WebSocketUpgrade) -> Response {
        upgrade.on_upgrade(async |mut socket| {
            while let Some(Ok(message)) = socket.recv().await {
                socket.send(message).await.unwrap();
            }
        })
    }
    let events = async || {
        let one = stream::iter([io::Result::Ok(Event::default().data("first"))]);
        let keep_alive = KeepAlive::new().interval(MOMENT).text("alive");
        Sse::new(one.chain(stream::pending())).keep_alive(keep_alive)
    };
    let timeout = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |_: BoxError| {
            StatusCode::REQUEST_TIMEOUT
        }))
        .layer(TimeoutLayer::new(MOMENT));
    Router::new()
        .route("/socket", get(echo))
        .route("/events", get(events))
        .route("/slow", get(pending::<()>).layer(timeout))
}

pub fn reqwest() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn use_every_route(address: SocketAddr) {
    assert!(is_echoed(&mut connect(address).await, "hello".into()).await);

    let get = |path| reqwest().get(format!("http://{address}{path}")).send();
    let (mut events, mut text) = (get("/events").await.unwrap(), String::new());
    while !(text.contains("data: first\n\n") && text.ends_with(": alive\n\n")) {
        text += str::from_utf8(&events.chunk().await.unwrap().unwrap()).unwrap();
    }
    let slow = get("/slow").await.unwrap();
    assert_eq!(slow.status(), StatusCode::REQUEST_TIMEOUT);
}

async fn start_axum_serve(app: Router) -> SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    spawn(axum::serve(listener, app).into_future());
    address
}

#[test]
fn axum_serve_has_websockets_events_and_timeouts() {
    in_tokio(|| async { use_every_route(start_axum_serve(app_that_needs_tokio()).await).await });
}

#[test]
fn fred_hyper_has_them_too() {
    in_tokio(|| async { use_every_route(start(app_that_needs_tokio()).await).await });
}

#[test]
fn a_handler_of_axum_serve_belongs_to_tokio_and_reaches_us_through_a_spawner() {
    async fn whose(State(spawner): State<Spawner>) -> String {
        let task = spawner.spawn(async { try_current().is_some() }).unwrap();
        let task_is_ours = task.await.unwrap();
        format!("{} {task_is_ours}", try_current().is_some())
    }
    in_tokio(|| async {
        let app = Router::new().fallback(whose).with_state(Spawner::current());
        let uri = format!("http://{}/", start_axum_serve(app).await);
        let response = reqwest().get(uri).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), "false true");
    });
}

#[test]
fn many_tasks_share_a_reqwest_client() {
    in_tokio(|| async {
        let (address, client) = (start(echo_service()).await, reqwest());
        let call = |id: u32| {
            let request = client.post(format!("http://{address}/"));
            spawn(async move {
                let response = request.body(id.to_string()).send().await.unwrap();
                assert_eq!(response.text().await.unwrap(), id.to_string());
            })
        };
        try_join_all((0..150).map(call)).await.unwrap();
    });
}

#[test]
fn a_handler_on_fred_hyper_uses_both_our_spawn_and_reqwest() {
    in_tokio(|| async {
        let backend = format!("http://{}/", start(echo_service()).await);
        let (client, calls) = (reqwest(), Rc::new(Cell::new(0)));
        let fan_out = service_fn(move |_| {
            let call = |word: &'static str| {
                let (request, calls) = (client.post(&backend).body(word), calls.clone());
                spawn(async move {
                    let text = request.send().await.unwrap().text().await.unwrap();
                    calls.update(|count| count + 1);
                    text
                })
            };
            let (words, calls) = (try_join_all(["one", "two"].map(call)), calls.clone());
            async move {
                let text = format!("{} {}", words.await?.join(" "), calls.get());
                io::Result::Ok(hyper::Response::new(text))
            }
        });
        let (listener, address) = listen().await;
        spawn(fred_hyper::serve(listener, fan_out).into_future());
        for expected in ["one two 2", "one two 4"] {
            let response = reqwest().get(format!("http://{address}/")).send().await;
            assert_eq!(response.unwrap().text().await.unwrap(), expected);
        }
    });
}

#[test]
fn block_in_place_panics() {
    in_tokio(|| async {
        let task = spawn(async { tokio::task::block_in_place(|| ()) });
        let message = task.await.unwrap_err().to_string();
        assert!(message.contains("block_in_place"), "{message}");
    });
}

#[tokio::test]
async fn a_librarys_timeout_ignores_our_virtual_clock() {
    const HOUR: Duration = Duration::from_secs(3600);
    let two_hours = async |()| {
        sleep(2 * HOUR).await;
        io::Result::Ok(())
    };
    let service = ServiceBuilder::new().timeout(HOUR).service_fn(two_hours);
    let executor = Executor::builder().clock(Clock::Virtual).build();
    assert!(executor.run_until(service.oneshot(())).await.is_ok());
}
