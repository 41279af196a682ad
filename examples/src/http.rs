//! Serves HTTP/1 with hyper, a task to a connection, and shuts down gracefully.

use std::cell::Cell;
use std::error::Error;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::spawn;
use fred_executor::time::error::Elapsed;
use fred_executor::time::timeout;
use fred_sync::watch;
use futures::future::{Either, select};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::HttpService;

use crate::hyper_rt::{Io, Timer};
use crate::server::next_connection;

/// How long a client can hold on to the server.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For a request's head to arrive. It also ends a connection that sits idle.
    pub head: Duration,
    /// For a connection in all. It ends one whose client has stopped reading.
    pub lifetime: Duration,
    /// For the request in flight, once the lifetime is over or the server stops.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            head: Duration::from_secs(30),
            lifetime: Duration::from_secs(3600),
            grace: Duration::from_secs(10),
        }
    }
}

/// A hyper service whose connections can be tasks. Nothing in it need be `Send`.
pub trait Service:
    HttpService<Incoming, ResBody: Body<Error: Into<Box<dyn Error + Send + Sync>>>> + 'static
{
}

impl<S> Service for S where
    S: HttpService<Incoming, ResBody: Body<Error: Into<Box<dyn Error + Send + Sync>>>> + 'static
{
}

/// Serves until `stop` ends. Then closes the listener and the idle connections, and gives the
/// requests in flight their grace. Returns how many did not finish in it.
///
/// Run it with `OnPanic::Continue`, so that a handler's panic costs only its connection.
pub async fn serve(
    listener: TcpListener,
    service: impl Service + Clone,
    limits: Limits,
    stop: impl Future<Output = ()>,
) -> usize {
    let (stopping, _) = watch::channel(false);
    let cut_off = Rc::new(Cell::new(0));
    let mut stop = pin!(stop);
    while let Either::Right((stream, _)) = select(&mut stop, pin!(next_connection(&listener))).await
    {
        let (service, cut_off) = (service.clone(), cut_off.clone());
        let mut stopping = stopping.subscribe();
        spawn(async move {
            let stop = async { _ = stopping.changed().await };
            let outcome = serve_connection(stream, service, limits, stop).await;
            if outcome.is_err() && *stopping.borrow() {
                cut_off.update(|count| count + 1);
            }
        });
    }
    drop(listener);
    stopping.send_replace(true);
    // Each connection holds a receiver until it ends.
    stopping.closed().await;
    cut_off.get()
}

/// Serves one connection until it ends, its lifetime is over, or `stop` ends.
///
/// # Errors
/// If a request was still in flight after the grace. A client that resets, stalls or talks nonsense
/// is no error: its connection just ends.
pub async fn serve_connection(
    stream: TcpStream,
    service: impl Service,
    limits: Limits,
    stop: impl Future<Output = ()>,
) -> Result<(), Elapsed> {
    // It fails only on a connection that is already broken, which hyper finds out.
    _ = stream.set_nodelay(true);
    let mut connection = pin!(
        http1::Builder::new()
            .timer(Timer)
            .header_read_timeout(limits.head)
            .serve_connection(Io(stream), service)
    );
    let closing_time = pin!(timeout(limits.lifetime, stop));
    if let Either::Right(_) = select(connection.as_mut(), closing_time).await {
        connection.as_mut().graceful_shutdown();
        _ = timeout(limits.grace, connection).await?;
    }
    Ok(())
}
