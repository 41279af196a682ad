//! A site, and clients for it.

use std::cell::RefCell;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::net::{Driver, TcpListener, TcpStream};
use fred_executor::time::{Clock, sleep, timeout};
use fred_executor::{Executor, JoinHandle, spawn};
use fred_hyper::{ErrorKind, Io, Serve};
use fred_sync::CancellationToken;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http2;
use hyper::service::Service;
use hyper::{Request, Response};

pub const SECOND: Duration = Duration::from_secs(1);
/// More than the sockets' buffers hold.
pub const FLOOD: usize = 32 << 20;

/// Runs a test under each driver, on the virtual clock, with `OnPanic::Stop`. It fails rather than hangs.
pub fn run(test: impl AsyncFn()) {
    for driver in [Driver::Mio, Driver::IoUring] {
        println!("under {driver:?}");
        let builder = Executor::builder().clock(Clock::Virtual).driver(driver);
        let outcome = builder
            .build()
            .block_on(async { timeout(100_000 * SECOND, test()).await });
        outcome.expect("the test hangs");
    }
}

pub struct Site;

impl Service<Request<Incoming>> for Site {
    type Response = Response<String>;
    type Error = &'static str;
    type Future = futures::future::LocalBoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        assert!(request.uri().path() != "/panic-in-call", "too soon");
        Box::pin(async move {
            match request.uri().path() {
                "/panic" => panic!("on purpose"),
                "/error" => return Err("out of order"),
                "/flood" => return Ok(Response::new("x".repeat(FLOOD))),
                "/never" => pending().await,
                "/100s" => sleep(100 * SECOND).await,
                "/10s" => sleep(10 * SECOND).await,
                _ => {}
            }
            Ok(Response::new("done".into()))
        })
    }
}

pub async fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

pub async fn site() -> Serve<TcpListener, Site> {
    fred_hyper::serve(listen().await, Site)
}

pub struct Server {
    pub address: SocketAddr,
    pub stop: CancellationToken,
    pub task: JoinHandle<io::Result<()>>,
    errors: Rc<RefCell<Vec<(ErrorKind, String)>>>,
}

impl Server {
    pub fn start<L, T>(server: Serve<L, Site, T>) -> Self
    where
        L: fred_hyper::Listener<Addr = SocketAddr>,
        Serve<L, Site, T>: IntoFuture<Output = io::Result<()>, IntoFuture: 'static>,
    {
        let (stop, errors) = (CancellationToken::new(), Rc::new(RefCell::new(Vec::new())));
        let log = errors.clone();
        let server = server
            .with_graceful_shutdown(stop.clone().cancelled_owned())
            .on_error(move |error| log.borrow_mut().push((error.kind(), error.to_string())));
        Self {
            address: server.local_addr().unwrap(),
            task: spawn(server.into_future()),
            stop,
            errors,
        }
    }

    /// Checks the kind and part of the text of each error since the last call.
    #[track_caller]
    pub fn has_reported(&self, expected: &[(ErrorKind, &str)]) {
        let errors = self.errors.take();
        assert_eq!(errors.len(), expected.len(), "{errors:?}");
        for ((kind, text), (expected_kind, part)) in errors.iter().zip(expected) {
            assert!(kind == expected_kind && text.contains(part), "{errors:?}");
        }
    }

    pub async fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    pub async fn request(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\n\r\n")).await
    }

    /// The client, and the task that ends with its connection.
    pub async fn http2(&self) -> (Http2, JoinHandle<()>) {
        let stream = self.send("").await;
        stream.set_nodelay(true).unwrap();
        let handshake = http2::handshake(fred_hyper::Executor, Io::new(stream));
        let (client, connection) = handshake.await.unwrap();
        (Http2(client), spawn(connection.map(drop)))
    }
}

#[derive(Clone)]
pub struct Http2(http2::SendRequest<String>);

impl Http2 {
    pub async fn get(&self, path: &str) -> hyper::Result<String> {
        let request = Request::get(format!("http://test{path}")).body(String::new());
        let response = self.0.clone().send_request(request.unwrap()).await?;
        let body = response.collect().await?.to_bytes();
        Ok(String::from_utf8(body.into()).unwrap())
    }
}

/// Reads one reply of the site's, and leaves the connection open.
pub async fn is_answered(stream: &mut TcpStream) -> bool {
    let (mut reply, mut buffer) = (Vec::new(), [0; 256]);
    while let Ok(len @ 1..) = stream.read(&mut buffer).await {
        reply.extend_from_slice(&buffer[..len]);
        if reply.ends_with(b"done") {
            return true;
        }
    }
    false
}

/// Waits for the server to hang up, and returns how many bytes came first.
pub async fn closed(stream: &mut TcpStream) -> usize {
    let mut rest = Vec::new();
    _ = stream.read_to_end(&mut rest).await;
    rest.len()
}
