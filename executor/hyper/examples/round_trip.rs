//! Starts a server, makes one request of it, and shuts it down.

use std::convert::Infallible;
use std::error::Error;

use fred_executor::net::TcpListener;
use fred_sync::CancellationToken;
use hyper::Response;
use hyper::service::service_fn;

#[fred_executor::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let hello = service_fn(async |_| Ok::<_, Infallible>(Response::new(String::from("hello"))));
    let stop = CancellationToken::new();
    let server = fred_hyper::serve(TcpListener::bind("127.0.0.1:0").await?, hello)
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    let uri = format!("http://{}/", server.local_addr()?).parse()?;
    let server = fred_executor::spawn(server.into_future());

    let response = fred_hyper::client::<String>().get(uri).await?;
    println!("{}", response.status());

    stop.cancel();
    Ok(server.await??)
}
