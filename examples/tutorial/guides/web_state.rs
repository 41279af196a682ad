// ANCHOR: all
use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::spawn;
use futures::{AsyncReadExt, AsyncWriteExt};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};

/// Plays the part of a browser.
async fn visit(server: SocketAddr, path: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(server).await?;
    let request = format!("GET {path} HTTP/1.0\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    let status = reply.lines().next().unwrap_or_default();
    let (_headers, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
    println!("{path}: {status}, {body:?}");
    Ok(())
}

// ANCHOR: main
/// How often each path has been asked for.
type Counts = Rc<RefCell<HashMap<String, u32>>>;

async fn count(
    request: Request<Incoming>,
    counts: Counts,
) -> Result<Response<String>, Infallible> {
    let mut counts = counts.borrow_mut();
    let count = counts.entry(request.uri().path().to_string()).or_default();
    *count += 1;
    Ok(Response::new(format!("visit number {count}")))
}

#[fred_executor::main]
async fn main() -> io::Result<()> {
    let counts = Counts::default();
    let service = service_fn(move |request| count(request, Rc::clone(&counts)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    spawn(fred_hyper::serve(listener, service).into_future());

    for path in ["/tea", "/coffee", "/tea"] {
        visit(address, path).await?;
    }
    Ok(())
}
// ANCHOR_END: main
// ANCHOR_END: all
