//! hyper-util's pooled client, on our sockets.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use fred_executor::net::TcpStream;
use fred_executor::time::timeout;
use hyper::Uri;
use hyper::body::Body;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};

use crate::{Executor, Io, Timer};

/// hyper-util's pooled client for `http` URIs, with its tasks, timers and sockets on the current
/// executor. `B` is the type of its requests' bodies.
///
/// For other settings, or for `https`, build one with a [`Connector`].
///
/// ```
/// use http_body_util::BodyExt;
///
/// # #[fred_executor::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let app = axum::Router::new().fallback(async || "hello");
/// # let listener = fred_executor::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let address = listener.local_addr()?;
/// # fred_executor::spawn(fred_hyper::serve(listener, app).into_future());
/// let client = fred_hyper::client::<String>();
/// let response = client.get(format!("http://{address}/").parse()?).await?;
/// assert_eq!(response.collect().await?.to_bytes(), "hello");
/// # Ok(())
/// # }
/// ```
pub fn client<B: Body<Data: Send> + Send>() -> Client<Connector, B> {
    Client::builder(Executor)
        .timer(Timer)
        .pool_timer(Timer)
        .build(Connector::new())
}

/// Opens the connections of hyper-util's client as sockets of the current executor, with `TCP_NODELAY`.
///
/// ```
/// use fred_hyper::{Connector, Executor, Timer};
/// use hyper_util::client::legacy::Client;
///
/// let client: Client<_, String> = Client::builder(Executor)
///     .pool_timer(Timer) // Without it, idle connections are never closed.
///     .pool_max_idle_per_host(4)
///     .build(Connector::new());
/// ```
#[derive(Clone, Debug)]
pub struct Connector {
    connect_timeout: Option<Duration>,
    enforce_http: bool,
}

impl Connector {
    /// A connector for `http` URIs.
    pub fn new() -> Self {
        Self {
            connect_timeout: None,
            enforce_http: true,
        }
    }

    /// Limits the time to look up a host and connect to it. By default, only the system does.
    #[must_use]
    pub fn connect_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.connect_timeout = limit.into();
        self
    }

    /// Whether to refuse every scheme but `http`, so that a request for `https` is never sent in the
    /// clear. Turn it off for a connector that you wrap in one that adds TLS, such as hyper-rustls's.
    #[must_use]
    pub fn enforce_http(mut self, enforce: bool) -> Self {
        self.enforce_http = enforce;
        self
    }

    async fn connect(self, uri: Uri) -> io::Result<Io<TcpStream>> {
        let connect = TcpStream::connect(self.destination(&uri)?);
        let stream = match self.connect_timeout {
            Some(limit) => timeout(limit, connect).await??,
            None => connect.await?,
        };
        stream.set_nodelay(true)?;
        Ok(Io::new(stream))
    }

    fn destination<'a>(&self, uri: &'a Uri) -> io::Result<(&'a str, u16)> {
        let invalid = |why| io::Error::new(ErrorKind::InvalidInput, why);
        let (Some(scheme), Some(host)) = (uri.scheme_str(), uri.host()) else {
            return Err(invalid(
                "the URI names no scheme and host: write it as `http://host/path`",
            ));
        };
        if self.enforce_http && scheme != "http" {
            return Err(invalid(
                "this connector speaks only plain `http`: for `https`, wrap \
                 `Connector::new().enforce_http(false)` in a TLS connector, such as hyper-rustls's",
            ));
        }
        let usual_port = if scheme == "https" { 443 } else { 80 };
        // A URI has brackets around an IPv6 address.
        let host = host.trim_start_matches('[').trim_end_matches(']');
        Ok((host, uri.port_u16().unwrap_or(usual_port)))
    }
}

impl Default for Connector {
    fn default() -> Self {
        Self::new()
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Io<TcpStream>;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Io<TcpStream>>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().connect(uri))
    }
}

/// It holds for any stream, so that a connector of your own can return one.
impl<T> Connection for Io<T> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_gives_a_host_and_a_port() {
        let connector = Connector::new().enforce_http(false);
        for (uri, expected) in [
            ("http://localhost/", ("localhost", 80)),
            ("https://localhost/", ("localhost", 443)),
            ("http://user@127.0.0.1:81/", ("127.0.0.1", 81)),
            ("http://[::1]:82/", ("::1", 82)),
        ] {
            let uri = Uri::from_static(uri);
            assert_eq!(connector.destination(&uri).unwrap(), expected);
        }
    }

    #[test]
    fn a_uri_that_it_cannot_serve_is_refused_with_the_remedy() {
        for (uri, remedy) in [
            ("https://localhost/", "enforce_http(false)"),
            ("/path", "http://host/path"),
        ] {
            let uri = Uri::from_static(uri);
            let error = Connector::new().destination(&uri).unwrap_err();
            assert!(error.to_string().contains(remedy), "{error}");
        }
    }
}
