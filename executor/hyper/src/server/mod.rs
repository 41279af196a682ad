//! The server: `serve.rs` has its settings, `accept.rs` its loop, and `connection.rs` each task.

mod accept;
mod body;
mod connection;
mod contain;
mod deadlines;
mod error;
mod listener;
mod peer;
mod progress;
mod requests;
mod serve;
mod service;
mod settings;
mod streams;

pub use body::RequestBody;
pub use error::{Error, ErrorKind};
pub use listener::Listener;
pub use serve::{Serve, serve};
pub use service::IntoService;
pub use settings::Builder;

type LocalBoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T>>>;
