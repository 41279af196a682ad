//! The deadlines that hyper lacks: for a client that does not read, and for an idle HTTP/2 connection.
//!
//! Neither touches a timer for a request that goes well.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use fred_executor::time::{Instant, Sleep, sleep};

use super::peer::Peer;
use super::progress::Progress;

/// Ends once writing has been blocked, with no byte written, for the whole of a timeout.
#[derive(Default)]
pub(super) struct WriteDeadline {
    /// The timer, and how much had been written when it was set.
    stall: Option<(Sleep, usize)>,
}

impl WriteDeadline {
    /// Call it after each poll of the connection.
    pub fn poll(&mut self, cx: &mut Context<'_>, progress: &Progress, limit: Duration) -> Poll<()> {
        if !progress.is_blocked() {
            self.stall = None;
            return Poll::Pending;
        }
        let written = progress.written();
        self.stall.take_if(|(_, before)| *before != written);
        let (timer, _) = self.stall.get_or_insert_with(|| (sleep(limit), written));
        Pin::new(timer).poll(cx)
    }
}

/// Fewer bytes than this in a whole timeout are taken for HTTP/2's own frames, and not a response.
const CONTROL_BYTES: usize = 1024;

/// What to do with a connection that has had no request for too long.
pub(super) enum Idle {
    /// Send GOAWAY. The end of a response may still be queued, behind the client's window.
    Dismiss,
    Close,
}

/// Does for HTTP/2 what hyper's timeout on a request's head does for HTTP/1.
pub(super) struct IdleDeadline {
    /// There is none once the peer has turned out to speak HTTP/1.
    timer: Option<Sleep>,
    /// How much had been written at the last look, once the peer has been dismissed.
    written: Option<usize>,
}

impl IdleDeadline {
    pub fn new(limit: Duration) -> Self {
        Self {
            timer: Some(sleep(limit)),
            written: None,
        }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>, peer: &Peer, progress: &Progress) -> Poll<Idle> {
        self.timer.take_if(|_| peer.speaks_http1.get());
        let Some(mut timer) = self.timer.as_mut().map(Pin::new) else {
            return Poll::Pending;
        };
        loop {
            ready!(timer.as_mut().poll(cx));
            let (now, limit) = (Instant::now(), peer.settings.header_read_timeout);
            let last_busy = match (peer.open_streams.get(), peer.last_stream_ended.get()) {
                (0, None) => return Poll::Ready(Idle::Close),
                (0, Some(ended)) => ended,
                _ => now,
            };
            if last_busy + limit > now {
                timer.as_mut().reset(last_busy + limit);
                continue;
            }
            timer.as_mut().reset(now + limit);
            let written = progress.written();
            match self.written.replace(written) {
                None => return Poll::Ready(Idle::Dismiss),
                Some(before) if written.wrapping_sub(before) < CONTROL_BYTES => {
                    return Poll::Ready(Idle::Close);
                }
                Some(_) => {}
            }
        }
    }
}
