//! `serve`, and the methods that set it up.

use std::future::{pending, ready};
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::body::{Body, Incoming};
use hyper::service::Service;
use hyper::{Request, Response};

use super::accept::{self, ConnectInfo, Handshake, Server};
use super::settings::Settings;
use super::{Builder, Error, IntoService, Listener, LocalBoxFuture};
use crate::BoxError;

/// Serves HTTP/1 and HTTP/2 from `listener`, with a task of the current executor for each connection.
///
/// `service` is an axum `Router`, any other tower service, or a hyper service. Await the result, or
/// spawn its `into_future()`. It ends only through
/// [`with_graceful_shutdown`](Serve::with_graceful_shutdown), and survives all else:
///
/// | If | Then |
/// |---|---|
/// | a handler panics, or the service returns an error | its connection ends, or under HTTP/2 its stream, whatever [`OnPanic`](fred_executor::OnPanic) says |
/// | accepting fails, say for want of descriptors | the server pauses for up to a second, and tries again |
/// | a client sends no request, or reads no response | it is dropped after [30](Serve::header_read_timeout) or [60](Serve::write_timeout) seconds |
///
/// [`on_error`](Serve::on_error) hears of each. If a request's body stalls for
/// [60 seconds](Serve::body_read_timeout), a tower service gets an error from it. Nothing limits the
/// time that a handler takes, or that a hyper service waits for a body: use
/// [`timeout`](fred_executor::time::timeout) there. A task that a handler spawns is an ordinary one,
/// and its panic is subject to `OnPanic`.
///
/// # Cancel safety
/// Dropping the future closes the listener, and cuts off every connection that has not been upgraded.
///
/// ```
/// use std::{cell::Cell, convert::Infallible, rc::Rc};
/// use fred_executor::net::{TcpListener, TcpStream};
/// use futures::{AsyncReadExt, AsyncWriteExt};
/// use hyper::{Response, service::service_fn};
///
/// # #[fred_executor::main]
/// # async fn main() -> std::io::Result<()> {
/// let visitors = Rc::new(Cell::new(0));
/// let greet = service_fn(move |_request| {
///     visitors.set(visitors.get() + 1);
///     let text = format!("hello, visitor {}", visitors.get());
///     async { Ok::<_, Infallible>(Response::new(text)) }
/// });
/// let server = fred_hyper::serve(TcpListener::bind("127.0.0.1:0").await?, greet);
/// let mut client = TcpStream::connect(server.local_addr()?).await?;
/// fred_executor::spawn(server.into_future());
///
/// let mut reply = String::new();
/// client.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
/// client.read_to_string(&mut reply).await?;
/// assert!(reply.ends_with("hello, visitor 1"));
/// # Ok(())
/// # }
/// ```
pub fn serve<L: Listener, S: IntoService<Kind>, Kind>(
    listener: L,
    service: S,
) -> Serve<L, S::Service> {
    let settings = Settings::default();
    Serve {
        listener,
        service: service.into_service(&settings.body_read_timeout),
        handshake: Rc::new(|stream| Box::pin(ready(Ok(stream)))),
        connect_info: None,
        stop: Box::pin(pending()),
        settings,
    }
}

/// A server that has yet to start. See [`serve`].
///
/// `T` is the stream that HTTP is spoken on, which a [handshake](Self::with_handshake) changes.
#[must_use = "a server does nothing unless it is awaited"]
pub struct Serve<L: Listener, S, T = <L as Listener>::Stream> {
    listener: L,
    service: S,
    handshake: Handshake<L::Stream, T>,
    connect_info: Option<ConnectInfo<L::Addr>>,
    stop: LocalBoxFuture<()>,
    settings: Settings,
}

impl<L: Listener, S, T> Serve<L, S, T> {
    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<L::Addr> {
        self.listener.local_addr()
    }

    /// Stops the server when `signal` ends. It closes the listener and the idle connections, lets
    /// the requests in flight finish, and then returns. Those that outlast
    /// [`shutdown_timeout`](Self::shutdown_timeout) are cut off, and the result is an error of the
    /// kind `TimedOut`.
    ///
    /// An HTTP/1 connection that has been upgraded, as for a WebSocket, belongs to the task that took
    /// it. The server neither waits for it nor closes it. To say goodbye on it, give that task the
    /// same signal, and await the task afterwards. An upgraded HTTP/2 stream counts as a request in
    /// flight.
    ///
    /// ```
    /// # #[fred_executor::main]
    /// # async fn main() -> std::io::Result<()> {
    /// # let listener = fred_executor::net::TcpListener::bind("127.0.0.1:0").await?;
    /// # let app = axum::Router::new();
    /// let stop = fred_sync::CancellationToken::new();
    /// let server = fred_hyper::serve(listener, app);
    /// let server = server.with_graceful_shutdown(stop.clone().cancelled_owned());
    /// stop.cancel();
    /// server.await
    /// # }
    /// ```
    pub fn with_graceful_shutdown(mut self, signal: impl Future<Output = ()> + 'static) -> Self {
        self.stop = Box::pin(signal);
        self
    }

    /// Puts what `wrap` makes of the peer's address into the extensions of every request.
    ///
    /// For axum's `ConnectInfo` extractor, write `with_connect_info(ConnectInfo)`.
    ///
    /// ```
    /// use std::net::SocketAddr;
    /// use axum::{Extension, Router};
    ///
    /// # fn example(listener: fred_executor::net::TcpListener) {
    /// let app = Router::new().fallback(async |Extension(peer): Extension<SocketAddr>| {
    ///     format!("hello, {peer}")
    /// });
    /// let server = fred_hyper::serve(listener, app).with_connect_info(|peer| peer);
    /// # }
    /// ```
    pub fn with_connect_info<I>(mut self, wrap: impl Fn(L::Addr) -> I + 'static) -> Self
    where
        I: Clone + Send + Sync + 'static,
    {
        self.connect_info = Some(Box::new(move |address| {
            let info = wrap(address);
            Box::new(move |extensions| _ = extensions.insert(info.clone()))
        }));
        self
    }

    /// Passes each connection through `handshake`, and speaks HTTP on the stream that it returns.
    /// This is the way to serve TLS.
    ///
    /// It runs in the connection's own task, so a slow client holds up nobody, and within
    /// [`header_read_timeout`](Self::header_read_timeout). A second handshake follows the first.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use futures_rustls::{TlsAcceptor, rustls::ServerConfig};
    ///
    /// # use {axum::Router, fred_executor::net::TcpListener};
    /// async fn serve_tls(
    ///     listener: TcpListener,
    ///     app: Router,
    ///     mut config: ServerConfig,
    /// ) -> std::io::Result<()> {
    ///     config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    ///     let tls = TlsAcceptor::from(Arc::new(config));
    ///     fred_hyper::serve(listener, app)
    ///         .with_handshake(move |stream| tls.accept(stream))
    ///         .await
    /// }
    /// ```
    pub fn with_handshake<F, U>(self, handshake: impl Fn(T) -> F + 'static) -> Serve<L, S, U>
    where
        F: Future<Output = io::Result<U>>,
        T: 'static,
    {
        let (first, second) = (self.handshake, Rc::new(handshake));
        Serve {
            handshake: Rc::new(move |stream| {
                let (first, second) = (first(stream), second.clone());
                Box::pin(async move { second(first.await?).await })
            }),
            listener: self.listener,
            service: self.service,
            connect_info: self.connect_info,
            stop: self.stop,
            settings: self.settings,
        }
    }

    /// How long a client has to send the whole head of a request, from when it connects or its last
    /// request ends. So it also closes connections that are silent or idle. The default is 30
    /// seconds, and `None` is no limit.
    ///
    /// An idle HTTP/2 connection is told to go away, and closed if it has not within as long again.
    pub fn header_read_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.settings.header_read_timeout = limit.into().unwrap_or(Duration::MAX);
        self
    }

    /// How long a tower service, such as an axum `Router`, waits for the next part of a request's body.
    /// The default is 60 seconds, and `None` is no limit. Raise it for requests that may rightly fall
    /// silent, such as gRPC's streams from the client.
    ///
    /// Only the time that the service spends waiting for the body counts. The [body](crate::RequestBody)
    /// then gives the service an error, which axum's extractors answer with status 400. That answer
    /// ends an HTTP/1 connection, or an HTTP/2 stream.
    ///
    /// It does not apply to a body that is read outside fred-executor's tasks, say by another
    /// runtime. Nor does it apply to a hyper service, as nothing can be added to hyper's own body. There,
    /// read the body within a [`timeout`](fred_executor::time::timeout).
    pub fn body_read_timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        let limit = limit.into().unwrap_or(Duration::MAX);
        self.settings.body_read_timeout.0.set(limit);
        self
    }

    /// How long a connection may be unable to write a single byte, because its client does not read.
    /// The default is 60 seconds, and `None` is no limit.
    ///
    /// It watches the connection, and not the window of each HTTP/2 stream. Like the other deadlines,
    /// it ends with an upgrade from HTTP/1.
    pub fn write_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.settings.write_timeout = limit.into().unwrap_or(Duration::MAX);
        self
    }

    /// How long requests in flight get to finish in a
    /// [graceful shutdown](Self::with_graceful_shutdown). The default is 30 seconds, and `None` is no
    /// limit.
    pub fn shutdown_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.settings.shutdown_timeout = limit.into().unwrap_or(Duration::MAX);
        self
    }

    /// Shows `report` every failure that the server survives. By default they are printed to standard
    /// error, but for those of the kind [`Client`](crate::ErrorKind::Client).
    ///
    /// A panic in `report` may end the run, so a test can use `on_error(|error| panic!("{error}"))`.
    pub fn on_error(mut self, report: impl Fn(&Error) + 'static) -> Self {
        self.settings.on_error = Box::new(report);
        self
    }

    /// Has `configure` change hyper's settings for each connection.
    ///
    /// ```
    /// # fn example(listener: fred_executor::net::TcpListener, app: axum::Router) {
    /// let server = fred_hyper::serve(listener, app).configure(|builder| {
    ///     builder.http1().max_headers(32).half_close(true);
    /// });
    /// # }
    /// ```
    pub fn configure(mut self, configure: impl Fn(&mut Builder) + 'static) -> Self {
        self.settings.configure = Box::new(configure);
        self
    }
}

impl<L, S, T, B> IntoFuture for Serve<L, S, T>
where
    L: Listener,
    S: Service<Request<Incoming>, Response = Response<B>, Error: Into<BoxError>, Future: 'static>
        + 'static,
    B: Body<Error: Into<BoxError>> + 'static,
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    type Output = io::Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = io::Result<()>>>>;

    fn into_future(self) -> Self::IntoFuture {
        let server = Server {
            listener: self.listener,
            service: Rc::new(self.service),
            handshake: self.handshake,
            connect_info: self.connect_info,
            settings: Rc::new(self.settings),
        };
        Box::pin(accept::run(server, self.stop))
    }
}

impl<L: Listener + fmt::Debug, S, T> fmt::Debug for Serve<L, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Serve")
            .field("listener", &self.listener)
            .finish_non_exhaustive()
    }
}
