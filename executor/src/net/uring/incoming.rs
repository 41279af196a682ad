//! Reading a stream: from what the ring has received, or else from the socket.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Instant;

use mio::unix::SourceFd;

use super::{BUFFER_LIMIT, Connection, IDLE_CAPACITY, Ring, TIMEOUT};
use crate::net::descriptors::{INTERESTS, Way};
use crate::net::reactor::Reactor;
use crate::raw::uring::ReceiveId;
use crate::scheduler::hooks;
use crate::wait::waker::Wakeup;

#[derive(Default)]
pub(super) struct Incoming {
    bytes: VecDeque<u8>,
    /// While there is one, a plain read could overtake it.
    receive: Option<ReceiveId>,
    /// When that receive was first asked to stop.
    stopping_since: Option<Instant>,
    /// Whether mio reports this stream's incoming bytes, and no receive is to be started again.
    is_by_readiness: bool,
}

impl Incoming {
    pub fn is_receiving(&self) -> bool {
        self.receive.is_some()
    }

    pub fn take_unread(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes).into()
    }
}

impl Connection {
    /// Makes one try. A peek leaves the bytes where they are.
    pub(super) fn read(&self, mut buffer: &mut [u8], is_peek: bool) -> io::Result<usize> {
        let state = &mut *self.lock();
        let incoming = &mut state.incoming;
        if incoming.bytes.is_empty() {
            let overdue = incoming
                .stopping_since
                .map(|since| since.elapsed() >= TIMEOUT);
            let outcome = match (incoming.is_receiving(), overdue) {
                (false, _) if is_peek => self.socket.peek(buffer),
                (false, _) => self.socket.read_now(buffer),
                (true, _) if buffer.is_empty() => Ok(0),
                (true, Some(true)) if self.with_ring(|_| ()).is_none() => Err(owner_is_away()),
                (true, _) => Err(ErrorKind::WouldBlock.into()),
            };
            return match outcome {
                Ok(0) if !buffer.is_empty() => state.read_error.take().map_or(Ok(0), Err),
                outcome => outcome,
            };
        }
        let (front, back) = incoming.bytes.as_slices();
        let room = buffer.len();
        for mut part in [front, back] {
            let len = part.read(buffer)?;
            buffer = &mut buffer[len..];
        }
        let len = room - buffer.len();
        if !is_peek {
            incoming.bytes.drain(..len);
            if incoming.bytes.is_empty() {
                incoming.bytes.shrink_to(IDLE_CAPACITY);
            }
        }
        Ok(len)
    }

    /// One of the executor's own tasks is about to wait.
    pub(super) fn start_receiving(self: &Arc<Self>) {
        let incoming = &mut self.lock().incoming;
        if !incoming.is_receiving() && !incoming.is_by_readiness {
            incoming.receive = self.with_ring(|ring| ring.receive(self));
        }
    }

    /// Keeps what the ring has received. Gives the receive back if it is to be cancelled.
    pub(super) fn received(&self, bytes: &[u8]) -> Option<ReceiveId> {
        let incoming = &mut self.lock().incoming;
        incoming.bytes.extend(bytes);
        let is_full = incoming.bytes.len() >= BUFFER_LIMIT && incoming.stopping_since.is_none();
        is_full.then(|| {
            incoming.stopping_since = Some(Instant::now());
            incoming.receive
        })?
    }

    /// The next read is a plain one, and will itself find the end of the stream.
    pub(super) fn receive_ended(&self, outcome: io::Result<()>) {
        let state = &mut *self.lock();
        (state.incoming.receive, state.incoming.stopping_since) = (None, None);
        let is_the_sockets = |error: &io::Error| {
            !matches!(error.raw_os_error(), Some(libc::ECANCELED | libc::ENOBUFS))
        };
        state.read_error = state
            .read_error
            .take()
            .or(outcome.err().filter(is_the_sockets));
    }

    /// A round stops once a read would block, and counts on a later event for the rest. With no receive
    /// there will be none, so every task must look again, and start one if it has to wait.
    pub(super) fn wake_reading_tasks(&self) {
        let direction = &self.socket.waits.descriptor[Way::Read];
        let tasks = Vec::from_iter(direction.waiters().tasks());
        tasks.into_iter().map(Wakeup::Task).for_each(Wakeup::wake);
    }

    /// Has the receive cancelled in the ring's next call.
    pub(super) fn cancel_receive(&self, ring: &Ring) {
        self.lock()
            .incoming
            .receive
            .inspect(|&receive| ring.cancel(receive));
    }

    /// On the ring's thread, the receive has ended when this returns. Elsewhere, this can only ask.
    pub(super) fn stop_receiving(self: &Arc<Self>) {
        let stop = |ring: &Ring| {
            self.cancel_receive(ring);
            ring.settle();
        };
        if !self.lock().incoming.is_receiving() || self.with_ring(stop).is_some() {
            return;
        }
        let now = Instant::now();
        let mut state = self.lock();
        if !state.incoming.is_receiving() || state.incoming.stopping_since.is_some() {
            return;
        }
        state.incoming.stopping_since = Some(now);
        drop(state);
        // If the executor is gone, it has ended every receive.
        _ = hooks::post(
            self.socket.waits.reactor.owner,
            Arc::clone(self),
            |_, connection| connection.stop_receiving(),
        );
    }

    /// From now on mio's events wake the readers, so that they do not depend on the ring's thread.
    pub(super) fn read_by_readiness(self: &Arc<Self>) -> io::Result<()> {
        let waits = &self.socket.waits;
        let mut state = self.lock();
        if !state.incoming.is_by_readiness {
            let source = &mut SourceFd(&self.socket.as_raw_fd());
            let watched = waits
                .reactor
                .with_descriptors(|all| all.registry.reregister(source, waits.token, INTERESTS));
            watched.ok_or_else(Reactor::closed)??;
            state.incoming.is_by_readiness = true;
        }
        drop(state);
        self.stop_receiving();
        let stopping_since = self.lock().incoming.stopping_since;
        stopping_since.map_or(Ok(()), |since| waits.retry_at(since + TIMEOUT, Way::Read))
    }
}

pub(super) fn owner_is_away() -> io::Error {
    io::Error::other(
        "this stream is being read by the io_uring of an executor that is not running: run that \
         executor, or hand the stream over before any of its tasks waits to read it",
    )
}
