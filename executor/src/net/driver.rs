//! The choice between mio and io_uring, and what the run loop asks of either.

use std::time::Duration;

use super::poller::Poller;
use super::reactor::Reactor;
use super::source::Sockets;
use crate::scheduler::hooks::Hooks;

/// The way in which an executor does its sockets' I/O. Choose with
/// [`Builder::driver`](crate::Builder::driver).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// Asks the system which sockets are ready, and then makes a system call for each read and write.
    #[default]
    Mio,
    /// Uses Linux's io_uring to do the reads and writes of many TCP streams in one system call.
    ///
    /// It needs the Cargo feature `io-uring` and Linux 6.1, and an executor that cannot have it
    /// uses `Mio`. The other kinds of socket work as they do under `Mio`.
    ///
    /// # Writes
    /// A task's small write is copied to a buffer, and returns before the system has the bytes.
    ///
    /// - The buffer is handed over within 61 polls, and before the executor sleeps or any run or tick
    ///   returns. `flush` and `close` wait for that. Flush before you block the thread, exit the process,
    ///   or use the stream's descriptor.
    /// - An error is returned by the next write, `flush` or `close`. A read gets a reset too, after any bytes
    ///   that came before it.
    /// - A stream buffers at most 64 KiB. Past that, writes wait for the peer, as they do under `Mio`.
    /// - Dropping a stream does not lose what it has buffered. If the peer has not made room for that in
    ///   5 seconds, the loss is printed. The end of an executor waits for that long too.
    ///
    /// # Reads
    /// Once a task has had to wait for a stream, its bytes are received ahead of the reads. That stops
    /// when 64 KiB are unread, with an overshoot of at most a few megabytes. `try_read` sees new bytes only
    /// when the executor has looked for them, and `into_std` fails with [`UnreadBytes`] if any are unread.
    ///
    /// # Waiting
    /// While its events come within 20 µs of each other, an idle executor spins and does not sleep.
    ///
    /// # Other threads
    /// Only the executor's own thread can use its io_uring. If anything other than one of its
    /// tasks, with that task's own waker, waits to read a stream, the stream goes back for good to
    /// being read as under `Mio`. If that wait is on another thread, the change needs the executor
    /// to run, and the read fails if it has not within 5 seconds.
    #[cfg(feature = "io-uring")]
    IoUring,
}

/// Why [`TcpStream::into_std`](super::TcpStream::into_std) failed: io_uring had received bytes that were
/// not read. Take this out of the error with [`io::Error::downcast`](std::io::Error::downcast).
#[cfg(feature = "io-uring")]
#[derive(Debug, thiserror::Error)]
#[error(
    "{} bytes have been received through io_uring and not read: read them before `into_std`, or take \
     them and the stream from this error, which is an `UnreadBytes`",
    bytes.len()
)]
#[non_exhaustive]
pub struct UnreadBytes {
    /// The stream, which is still open and non-blocking.
    pub stream: std::net::TcpStream,
    /// The bytes that come before any that `stream` will give.
    pub bytes: Vec<u8>,
}

impl Driver {
    /// Sets the driver up for a new executor, if the system allows.
    pub(crate) fn install(self, hooks: Hooks<'_>) {
        #[cfg(all(feature = "io-uring", target_os = "linux"))]
        if self == Self::IoUring {
            // With no descriptors to spare, the first socket will report that.
            _ = Sockets::add(hooks, |reactor| match super::uring::Ring::new(reactor) {
                Ok(ring) => ring,
                Err(_) => std::rc::Rc::new(Mio),
            });
        }
        #[cfg(not(all(feature = "io-uring", target_os = "linux")))]
        let _ = hooks;
    }

    pub(crate) fn of(hooks: Hooks<'_>) -> Self {
        hooks.source().map_or(Self::Mio, Sockets::driver)
    }
}

/// A driver's side of the run loop. The calls that note events leave their waiters to be woken later.
pub(super) trait Backend {
    fn driver(&self) -> Driver;

    /// Notes every event that has come.
    fn drain(&self, reactor: &Reactor, poller: &mut Poller);

    /// Waits for events for up to `timeout`, and notes them.
    fn sleep(&self, reactor: &Reactor, poller: &mut Poller, timeout: Option<Duration>);

    /// Whether the helper can deliver its events. If not, the owner must look for them after each sleep
    /// of `run_until`.
    fn is_served_by_helper(&self) -> bool;

    /// Hands the system what tasks have left for it, and wakes those that waited for that.
    fn submit(&self) {}

    /// Wakes the next waiters that it knows of and the poller does not. Tells whether more are left.
    fn wake_next(&self) -> bool {
        false
    }

    /// From now on, the reactor's own descriptor must be readable whenever this has work between runs.
    fn signal_between_runs(&self, _reactor: &Reactor) -> std::io::Result<()> {
        Ok(())
    }

    fn run_ended(&self) {}

    fn trim(&self, _capacity: usize) {}

    /// The executor is gone, and the reactor is about to be.
    fn close(&self, _reactor: &Reactor) {}
}

pub(super) struct Mio;

impl Backend for Mio {
    fn driver(&self) -> Driver {
        Driver::Mio
    }

    fn drain(&self, reactor: &Reactor, poller: &mut Poller) {
        poller.drain(reactor);
    }

    fn sleep(&self, reactor: &Reactor, poller: &mut Poller, timeout: Option<Duration>) {
        poller.ask(reactor, timeout);
    }

    fn is_served_by_helper(&self) -> bool {
        true
    }
}
