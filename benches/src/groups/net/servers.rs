//! The servers. Ours for HTTP is the example's, graceful shutdown included; tokio's is a bare
//! accept loop with the same timeout on a request's head.

use std::convert::Infallible;
use std::future::pending;
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::{process, thread};

use clap::{Args, ValueEnum};
use fred_examples::http::{Limits, serve};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};

const ANY_LOOPBACK_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(Args, Clone, Copy)]
pub struct Server {
    pub host: Host,
    pub protocol: Protocol,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Host {
    Fred,
    Tokio,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Protocol {
    Echo,
    Http,
}

impl Server {
    pub(super) fn arguments(self) -> impl Iterator<Item = String> {
        let values = [
            self.host.to_possible_value(),
            self.protocol.to_possible_value(),
        ];
        values
            .into_iter()
            .flatten()
            .map(|value| value.get_name().to_owned())
    }

    /// Prints its address, and serves until standard input closes.
    pub fn run(self) -> io::Result<()> {
        thread::spawn(|| {
            _ = io::stdin().read_to_end(&mut Vec::new());
            process::exit(0);
        });
        match self.host {
            Host::Fred => fred_executor::run(serve_on_fred(self.protocol)),
            Host::Tokio => on_tokio(serve_on_tokio(self.protocol)),
        }
    }
}

pub(super) fn on_tokio<F: Future>(main: F) -> F::Output {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build();
    runtime.expect("tokio starts").block_on(main)
}

/// The two runtimes have I/O traits of their own, with the same methods.
macro_rules! echo {
    ($stream:ident) => {
        async move {
            let mut buffer = [0; 1024];
            $stream.set_nodelay(true)?;
            while let len @ 1.. = $stream.read(&mut buffer).await? {
                $stream.write_all(&buffer[..len]).await?;
            }
            io::Result::Ok(())
        }
    };
}

async fn hello(_: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    Ok(Response::new(Full::from("hello\n")))
}

async fn serve_on_fred(protocol: Protocol) -> io::Result<()> {
    use futures::{AsyncReadExt, AsyncWriteExt};

    let listener = fred_executor::net::TcpListener::bind(ANY_LOOPBACK_PORT).await?;
    println!("{}", listener.local_addr()?);
    match protocol {
        Protocol::Echo => loop {
            let (mut stream, _) = listener.accept().await?;
            fred_executor::spawn(echo!(stream));
        },
        Protocol::Http => serve(listener, service_fn(hello), Limits::default(), pending()).await,
    };
    Ok(())
}

async fn serve_on_tokio(protocol: Protocol) -> io::Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind(ANY_LOOPBACK_PORT).await?;
    println!("{}", listener.local_addr()?);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(Limits::default().head);
    loop {
        let (mut stream, _) = listener.accept().await?;
        match protocol {
            Protocol::Echo => drop(tokio::spawn(echo!(stream))),
            Protocol::Http => {
                stream.set_nodelay(true)?;
                tokio::spawn(http.serve_connection(TokioIo::new(stream), service_fn(hello)));
            }
        }
    }
}
