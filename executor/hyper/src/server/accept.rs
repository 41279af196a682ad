//! The server's own future: accepting until it is told to stop, and then draining.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use fred_executor::task::coop::cooperative;
use fred_executor::time::{sleep, timeout};
use fred_executor::try_spawn;
use fred_sync::watch;
use futures_io::{AsyncRead, AsyncWrite};

use super::connection::{self, Phase, unless};
use super::contain::Contain;
use super::peer::{Annotate, Peer};
use super::requests::Requests;
use super::service::HttpService;
use super::settings::Settings;
use super::{ErrorKind, Listener, LocalBoxFuture};
use crate::BoxError;

/// The pause after a failure to accept doubles from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) type Handshake<Stream, T> = Rc<dyn Fn(Stream) -> LocalBoxFuture<io::Result<T>>>;
pub(super) type ConnectInfo<Addr> = Box<dyn Fn(Addr) -> Annotate>;

pub(super) struct Server<L: Listener, S, T> {
    pub listener: L,
    pub service: Rc<S>,
    pub handshake: Handshake<L::Stream, T>,
    pub connect_info: Option<ConnectInfo<L::Addr>>,
    pub settings: Rc<Settings>,
}

pub(super) async fn run<L, S, T>(
    server: Server<L, S, T>,
    stop: LocalBoxFuture<()>,
) -> io::Result<()>
where
    L: Listener,
    S: HttpService,
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (phase, grace) = (
        watch::Sender::new(Phase::Serving),
        server.settings.shutdown_timeout,
    );
    // `stop` is polled first, as under a flood of clients the loop spends the task's whole budget.
    // The loop owns the listener, which therefore closes here.
    unless(accept_for_ever(server, &phase), stop).await;
    drain(&phase, grace).await
}

async fn accept_for_ever<L, S, T>(server: Server<L, S, T>, phase: &watch::Sender<Phase>)
where
    L: Listener,
    S: HttpService,
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = match cooperative(server.listener.accept()).await {
            Ok((stream, address)) => start(&server, stream, address, phase.subscribe()),
            Err(error) => Err(error.into()),
        };
        match started {
            Ok(()) => pause = SHORTEST_PAUSE,
            Err(error) => {
                server.settings.report(ErrorKind::Accept, None, error);
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
}

/// Spawns a connection's task. It fails if the executor has as many tasks as it allows.
fn start<L, S, T>(
    server: &Server<L, S, T>,
    stream: L::Stream,
    address: L::Addr,
    phase: watch::Receiver<Phase>,
) -> Result<(), BoxError>
where
    L: Listener,
    S: HttpService,
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let peer = Peer::new(server.settings.clone(), address.clone());
    let requests = Requests {
        service: server.service.clone(),
        peer: peer.clone(),
        annotate: server.connect_info.as_ref().map(|info| info(address)),
    };
    let handshake = server.handshake.clone();
    let task = connection::run(move || handshake(stream), requests, phase);
    match try_spawn(Contain::new(task, peer)) {
        Ok(_) => Ok(()),
        Err(refused) => Err(refused.to_string().into()),
    }
}

async fn drain(phase: &watch::Sender<Phase>, grace: Duration) -> io::Result<()> {
    phase.send_replace(Phase::Draining);
    if timeout(grace, phase.closed()).await.is_ok() {
        return Ok(());
    }
    let left = phase.receiver_count();
    phase.send_replace(Phase::CutOff);
    phase.closed().await;
    let message = format!(
        "the shutdown cut off {left} busy connection(s) after {grace:?}: end long responses when \
         the server stops, or raise `Serve::shutdown_timeout`"
    );
    Err(io::Error::new(io::ErrorKind::TimedOut, message))
}
