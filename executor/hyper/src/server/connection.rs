//! One connection, from its handshake to its end.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use fred_executor::task::unconstrained;
use fred_executor::time::timeout;
use fred_sync::watch;
use futures_io::{AsyncRead, AsyncWrite};

use super::deadlines::{Idle, IdleDeadline, WriteDeadline};
use super::error::too_slow;
use super::peer::Peer;
use super::progress::{Progress, Watched};
use super::requests::Requests;
use super::service::HttpService;
use super::streams::StreamExecutor;
use super::{ErrorKind, LocalBoxFuture};
use crate::{BoxError, Io};

/// What the server tells its connections. If it has been dropped, they are cut off.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Serving,
    Draining,
    CutOff,
}

/// The server knows that the connection has ended when `phase` is dropped.
pub(super) async fn run<T, S>(
    handshake: impl FnOnce() -> LocalBoxFuture<io::Result<T>>,
    requests: Requests<S>,
    mut phase: watch::Receiver<Phase>,
) where
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    S: HttpService,
{
    let peer = requests.peer.clone();
    let handshake = timeout(peer.settings.header_read_timeout, handshake());
    let stream = match unless(phase.wait_for(|&now| now != Phase::Serving), handshake).await {
        Some(Ok(Ok(stream))) => stream,
        Some(Ok(Err(error))) => return report(&peer, error.into()),
        Some(Err(_)) => return report(&peer, too_slow("finished no handshake", HEADER_SETTING)),
        None => return,
    };
    if let Err(error) = converse(stream, requests, &peer, &mut phase).await {
        report(&peer, error);
    }
}

async fn converse<T, S>(
    stream: T,
    requests: Requests<S>,
    peer: &Rc<Peer>,
    phase: &mut watch::Receiver<Phase>,
) -> Result<(), BoxError>
where
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    S: HttpService,
{
    let (settings, progress) = (&peer.settings, Arc::new(Progress::default()));
    let builder = settings.builder(StreamExecutor(peer.clone()));
    let io = Io::new(Watched::new(stream, progress.clone()));
    let mut connection = pin!(builder.serve_connection_with_upgrades(io, requests));
    let mut write_deadline = WriteDeadline::default();
    let mut idle_deadline = IdleDeadline::new(settings.header_read_timeout);
    let mut is_draining = false;
    loop {
        let awaited = move |&now: &Phase| match now {
            Phase::Serving => false,
            Phase::Draining => !is_draining,
            Phase::CutOff => true,
        };
        let mut news = pin!(phase.wait_for(awaited));
        let interruption = poll_fn(|cx| {
            if let Poll::Ready(phase) = news.as_mut().poll(cx) {
                return Poll::Ready(match phase.as_deref() {
                    Ok(Phase::Draining) => Event::Drain,
                    _ => Event::End(Ok(())),
                });
            }
            let stalled = write_deadline.poll(cx, &progress, settings.write_timeout);
            if stalled.is_ready() {
                return Poll::Ready(Event::End(Err(too_slow("read nothing", "write_timeout"))));
            }
            idle_deadline
                .poll(cx, peer, &progress)
                .map(|idle| match idle {
                    Idle::Dismiss => Event::Drain,
                    Idle::Close => Event::End(Err(too_slow("sent no request", HEADER_SETTING))),
                })
        });
        // The connection goes first, so that a request that has already arrived is answered. A busy
        // one may spend the whole budget in every poll, and must be interrupted all the same.
        let mut interruption = unconstrained(interruption);
        let event = poll_fn(|cx| match connection.as_mut().poll(cx) {
            Poll::Ready(outcome) => Poll::Ready(Event::End(outcome)),
            Poll::Pending => Pin::new(&mut interruption).poll(cx),
        });
        match event.await {
            Event::End(outcome) => return outcome,
            Event::Drain => {
                connection.as_mut().graceful_shutdown();
                is_draining = true;
            }
        }
    }
}

enum Event {
    /// Finish the requests in flight, and take no more.
    Drain,
    End(Result<(), BoxError>),
}

/// The output of `future`, unless `stop` ends while it waits.
pub(super) async fn unless<F: Future>(stop: impl Future, future: F) -> Option<F::Output> {
    let (mut stop, mut future) = (pin!(stop), pin!(future));
    poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => stop.as_mut().poll(cx).map(|_| None),
    })
    .await
}

const HEADER_SETTING: &str = "header_read_timeout";

fn report(peer: &Peer, error: BoxError) {
    let is_ours = error.downcast_ref().is_some_and(hyper::Error::is_user);
    if !is_ours {
        peer.report(ErrorKind::Client, error);
    } else if !peer.service_failed.get() {
        peer.report(ErrorKind::Service, error);
    }
}
