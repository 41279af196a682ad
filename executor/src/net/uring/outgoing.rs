//! Writing to a stream: into a batch for the ring, or else to the socket.

use std::io::{self, ErrorKind, IoSlice};
use std::mem;
use std::net::Shutdown;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::connection::State;
use super::{BUFFER_LIMIT, Connection, IDLE_CAPACITY, TIMEOUT};
use crate::base::print_failure;
use crate::net::calls;
use crate::net::descriptors::Way;
use crate::net::helper::Helper;
use crate::wait::current_poll;
use crate::wait::waker::Wakeup;

/// A larger write gains less from a batch than its copy costs.
const LARGEST_BATCHED: usize = 16 * 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Idle,
    /// The ring has listed the connection, and will take its bytes in its next call.
    Listed,
    /// The ring has the bytes, for the length of one system call.
    Sending,
    /// The socket has refused some. The connection itself waits, as a waker, to write them.
    Refused,
}

#[derive(Default)]
pub(super) struct Outgoing {
    bytes: Vec<u8>,
    stage: Stage,
    /// Whether writing is to be ended once the bytes have gone.
    ends_after: bool,
    /// This is set once the stream is dropped, and is when its bytes are given up.
    deadline: Option<Instant>,
}

/// What the ring must act on once a batch has come back.
pub(super) struct Sent {
    /// Whether the socket has refused some of it.
    pub is_refused: bool,
    pub has_read_error: bool,
}

impl Outgoing {
    pub fn is_sending(&self) -> bool {
        self.stage == Stage::Sending
    }

    pub fn is_flushed(&self) -> bool {
        self.bytes.is_empty() && self.stage != Stage::Sending
    }
}

impl Connection {
    /// Whether one of the executor's own polls is running, so that the ring is soon entered.
    pub(super) fn is_in_owners_poll(&self) -> bool {
        current_poll::key().executor() == self.socket.waits.reactor.owner.id
    }

    /// Makes one try.
    pub(super) fn write(self: &Arc<Self>, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        let state = &mut *self.lock();
        state.take_write_error()?;
        let outgoing = &mut state.outgoing;
        if outgoing.ends_after {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let len = buffers
            .iter()
            .fold(0, |len, buffer| buffer.len().saturating_add(len));
        let fits = len <= LARGEST_BATCHED && outgoing.bytes.len() + len <= BUFFER_LIMIT;
        let is_listed = || match outgoing.stage {
            Stage::Idle => self.with_ring(|ring| ring.list(self)).is_some(),
            stage => stage == Stage::Listed,
        };
        if fits && self.is_in_owners_poll() && is_listed() {
            outgoing.stage = Stage::Listed;
            buffers
                .iter()
                .for_each(|buffer| outgoing.bytes.extend_from_slice(buffer));
            return Ok(len);
        }
        self.write_buffered(state)?;
        self.socket.write_now(buffers)
    }

    /// Makes one try. A task of the executor's leaves its bytes in the batch, and waits for that.
    pub(super) fn flush(&self) -> io::Result<()> {
        let state = &mut *self.lock();
        state.take_write_error()?;
        if state.outgoing.stage == Stage::Listed
            && !state.outgoing.is_flushed()
            && self.is_in_owners_poll()
        {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.write_buffered(state)
    }

    /// Writes the buffered bytes with plain calls. After any error but `WouldBlock`, they are gone.
    pub(super) fn write_buffered(&self, State { outgoing, .. }: &mut State) -> io::Result<()> {
        if outgoing.stage == Stage::Sending {
            return Err(ErrorKind::WouldBlock.into());
        }
        if outgoing.bytes.is_empty() {
            return Ok(());
        }
        let mut outcome = Ok(());
        while !outgoing.bytes.is_empty() {
            match calls::write(self, &[IoSlice::new(&outgoing.bytes)]) {
                Ok(len) => drop(outgoing.bytes.drain(..len)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(error),
                Err(error) => (outcome, outgoing.bytes) = (Err(error), Vec::new()),
            }
        }
        self.after_flush(outgoing);
        outcome
    }

    fn after_flush(&self, outgoing: &mut Outgoing) {
        outgoing.bytes.shrink_to(IDLE_CAPACITY);
        if outgoing.ends_after {
            // This fails only if the connection is gone, which ends writing too.
            _ = self.socket.shutdown(Shutdown::Write);
        }
    }

    /// Ends writing, after the buffered bytes.
    pub(super) fn end_writing(&self) -> io::Result<()> {
        let state = &mut *self.lock();
        let outcome = match state.outgoing.is_flushed() {
            true => self.socket.shutdown(Shutdown::Write),
            false => Ok(()),
        };
        state.outgoing.ends_after = true;
        outcome
    }

    /// Gives the ring the batch, unless another thread has written it meanwhile.
    pub(super) fn take_batch(&self) -> Option<Vec<u8>> {
        let outgoing = &mut self.lock().outgoing;
        let bytes = (!outgoing.bytes.is_empty()).then(|| mem::take(&mut outgoing.bytes));
        outgoing.stage = if bytes.is_some() {
            Stage::Sending
        } else {
            Stage::Idle
        };
        bytes
    }

    /// Takes the batch back.
    pub(super) fn sent(&self, mut bytes: Vec<u8>, outcome: io::Result<usize>) -> Sent {
        let state = &mut *self.lock();
        match outcome {
            Ok(len) => drop(bytes.drain(..len)),
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EAGAIN | libc::ECANCELED | libc::EINTR)
                ) => {}
            Err(error) => {
                state.note_lost_batch(error);
                bytes.clear();
            }
        }
        let is_refused = !bytes.is_empty();
        state.outgoing.bytes = bytes;
        state.outgoing.stage = if is_refused {
            Stage::Refused
        } else {
            Stage::Idle
        };
        if !is_refused {
            self.after_flush(&mut state.outgoing);
        }
        Sent {
            is_refused,
            has_read_error: state.read_error.is_some(),
        }
    }

    /// The stream is gone. Tells whether it has left bytes to write.
    pub(super) fn abandon(&self) -> bool {
        let outgoing = &mut self.lock().outgoing;
        outgoing.deadline = Some(Instant::now() + TIMEOUT);
        if outgoing.stage == Stage::Refused {
            // This has `write_refused` run, and learn of the deadline.
            _ = self.socket.waits.retry_at(Instant::now(), Way::Write);
        }
        !outgoing.is_flushed()
    }

    /// Writes the bytes that were refused, or else waits for room. Any thread may call it.
    pub(super) fn write_refused(self: &Arc<Self>) {
        let (waits, direction) = (
            &self.socket.waits,
            &self.socket.waits.descriptor[Way::Write],
        );
        loop {
            let before = direction.readiness();
            let mut state = self.lock();
            if state.outgoing.stage != Stage::Refused {
                return;
            }
            if state.outgoing.deadline.is_some() && self.resets_when_closed() {
                state.outgoing.bytes.clear();
            }
            let outcome = self.write_buffered(&mut state);
            let is_blocked = outcome
                .as_ref()
                .is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            let deadline = state.outgoing.deadline;
            let is_over = waits.reactor.check_open().is_err()
                || deadline.is_some_and(|time| time <= Instant::now());
            if !is_blocked || is_over {
                state.outgoing.stage = Stage::Idle;
                if let Some(error) = outcome.err().filter(|_| !is_blocked) {
                    state.note_lost_batch(error);
                }
                let lost = mem::take(&mut state.outgoing.bytes).len();
                drop(state);
                return self.report_loss(lost);
            }
            drop(state);
            deadline.inspect(|&time| _ = waits.retry_at(time, Way::Write));
            // Without the helper, the bytes still go whenever the executor runs.
            _ = Helper::start(&waits.reactor);
            direction.note_blocked(before);
            if direction.wait(None, Wakeup::Foreign(Waker::from(Arc::clone(self)))) {
                return;
            }
        }
    }

    /// Whether the user has asked, with a linger of zero, for unsent bytes to be discarded.
    pub(super) fn resets_when_closed(&self) -> bool {
        SockRef::from(self)
            .linger()
            .is_ok_and(|time| time == Some(Duration::ZERO))
    }

    fn report_loss(&self, bytes: usize) {
        if bytes != 0 {
            let peer = self
                .socket
                .peer_addr()
                .map_or_else(|_| "a peer".into(), |peer| peer.to_string());
            print_failure(format_args!(
                "{bytes} bytes that were written to {peer} are lost, as it had not made room for them \
                 {TIMEOUT:?} after the stream or its executor was dropped: `flush` or `close` a stream \
                 to wait for its peer"
            ));
        }
    }
}

impl Wake for Connection {
    fn wake(self: Arc<Self>) {
        self.write_refused();
    }
}
