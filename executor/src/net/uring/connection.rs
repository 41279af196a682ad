//! What a stream shares with the ring, which may keep it for a while after the stream is dropped.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard};

use super::Ring;
use super::incoming::Incoming;
use super::outgoing::Outgoing;
use crate::base::IgnorePoison;
use crate::net::descriptors::Way;
use crate::net::evented::Evented;
use crate::wait::waker::Wakeup;

pub(in crate::net) struct Connection {
    pub(super) socket: Evented<mio::net::TcpStream>,
    state: Mutex<State>,
}

/// Its lock is never held while foreign code runs, nor while the ring is entered.
#[derive(Default)]
pub(super) struct State {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    /// Why a batch was lost. Only a call that writes or flushes takes this, so none can miss it.
    pub write_error: Option<io::Error>,
    /// What ended the connection, if the ring was the one to hear it. The system says that only once,
    /// and then gives reads a plain end of the stream.
    pub read_error: Option<io::Error>,
}

impl State {
    pub fn take_write_error(&mut self) -> io::Result<()> {
        self.write_error.take().map_or(Ok(()), Err)
    }

    /// Takes either error, for a user who asks for it outright.
    pub fn take_error(&mut self) -> Option<io::Error> {
        let (write_error, read_error) = (self.write_error.take(), self.read_error.take());
        write_error.or(read_error)
    }

    /// A write has failed with no call there to return the error.
    pub fn note_lost_batch(&mut self, error: io::Error) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            self.read_error = error.raw_os_error().map(io::Error::from_raw_os_error);
        }
        self.write_error.get_or_insert(error);
    }
}

impl Connection {
    pub(super) fn new(socket: Evented<mio::net::TcpStream>) -> Arc<Self> {
        let connection = Arc::new(Self {
            socket,
            state: Mutex::default(),
        });
        let descriptor = &connection.socket.waits.descriptor;
        descriptor
            .connection
            .get_or_init(|| Arc::downgrade(&connection));
        connection
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().ignore_poison()
    }

    /// Calls `act`, if this is the ring's thread and the ring is still open.
    pub(super) fn with_ring<R>(&self, act: impl FnOnce(&Ring) -> R) -> Option<R> {
        Ring::of(&self.socket.waits.reactor).map(|ring| act(&ring))
    }

    /// Sees that an event will end the wait that `wakeup` is about to begin.
    pub fn prepare_wait(self: &Arc<Self>, way: Way, wakeup: &Wakeup) -> io::Result<()> {
        if let Wakeup::Task(_) = wakeup {
            if way == Way::Read {
                self.start_receiving();
            }
            return Ok(());
        }
        // This wait may block the ring's thread, or outlast its run, so it must not depend on the ring.
        self.with_ring(Ring::settle);
        match way {
            Way::Read => self.read_by_readiness(),
            Way::Write => Ok(()),
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
