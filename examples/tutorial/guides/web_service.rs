use std::io;
use std::net::SocketAddr;

use axum::extract::Path;
use axum::{Router, routing::get};
use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::spawn;
use fred_executor::time::{Duration, sleep};
use fred_sync::CancellationToken;
use futures::{AsyncReadExt, AsyncWriteExt};

async fn greet(Path(name): Path<String>) -> String {
    sleep(Duration::from_millis(10)).await; // Stands for a call to a database.
    format!("hello, {name}")
}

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

#[fred_executor::main]
async fn main() -> io::Result<()> {
    let app = Router::new().route("/hello/{name}", get(greet));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;

    let stop = CancellationToken::new();
    let server = fred_hyper::serve(listener, app)
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    let server = spawn(server.into_future());

    visit(address, "/hello/world").await?;
    visit(address, "/goodbye").await?;

    stop.cancel();
    server.await.unwrap()?;
    println!("the server has stopped");
    Ok(())
}
