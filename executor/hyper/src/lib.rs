//! HTTP on [fred-executor](fred_executor), with [hyper].
//!
//! [`serve`] takes an axum `Router`, any other tower service, or a hyper service. It speaks HTTP/1
//! and HTTP/2 on one port, and handlers run as tasks of the current executor.
//!
//! ```no_run
//! use axum::{Router, routing::get};
//! use fred_executor::net::TcpListener;
//!
//! #[fred_executor::main]
//! async fn main() -> std::io::Result<()> {
//!     let app = Router::new().route("/", get(async || "hello\n"));
//!     let listener = TcpListener::bind("127.0.0.1:8080").await?;
//!     fred_hyper::serve(listener, app).await
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | keep state in an `Rc` | a hyper service, as in the example of [`serve`] |
//! | stop cleanly | [`Serve::with_graceful_shutdown`] |
//! | know the peer's address | [`Serve::with_connect_info`] |
//! | serve TLS | [`Serve::with_handshake`] |
//! | log failures | [`Serve::on_error`] |
//! | take over a connection, as a WebSocket does | [`hyper::upgrade::on`] and [`Io`] |
//! | make requests | `client` and `Connector`, with the feature `client` |
//! | drive hyper's connections yourself | [`Io`], [`Executor`] and [`Timer`] |
//!
//! # With axum
//!
//! axum wants its handlers to be `Send`. Our sockets, timers and `spawn_blocking` are. The handle
//! from `spawn` is not, so to await a task there, start it with
//! [`Spawner::current()`](fred_executor::Spawner::current).
//!
//! axum's `WebSocketUpgrade` and `Sse::keep_alive`, and tower's `timeout`, call axum's usual runtime,
//! and panic without it. They work if this server runs inside that runtime, under
//! [`run_until`](fred_executor::Executor::run_until). In place of tower-http's timeout on a request's
//! body, there is [`Serve::body_read_timeout`].
//!
//! # Features
//!
//! `http2` is on by default. `client` adds the connector for hyper-util's pooled client.

#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "client")]
mod client;
mod rt;
mod server;

#[cfg(feature = "client")]
pub use client::{Connector, client};
pub use rt::{Executor, Io, Timer};
pub use server::{Builder, Error, ErrorKind, IntoService, Listener, RequestBody, Serve, serve};

type BoxError = Box<dyn std::error::Error + Send + Sync>;
