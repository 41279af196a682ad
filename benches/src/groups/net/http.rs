//! A hyper server: ours as fred-hyper sets it up, and tokio's as a bare accept loop with the same
//! timeout on a request's head.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};

use super::servers::{ANY_LOOPBACK_PORT, announce};

async fn hello(_: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(Response::new(Full::from("hello\n")))
}

pub async fn on_fred() -> io::Result<()> {
    let listener = fred_executor::net::TcpListener::bind(ANY_LOOPBACK_PORT).await?;
    announce(listener.local_addr()?);
    fred_hyper::serve(listener, service_fn(hello)).await
}

pub async fn on_tokio() -> io::Result<()> {
    let listener = tokio::net::TcpListener::bind(ANY_LOOPBACK_PORT).await?;
    announce(listener.local_addr()?);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(30));
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::task::spawn_local(http.serve_connection(TokioIo::new(stream), service_fn(hello)));
    }
}
