//! TCP streams on io_uring. [`Driver::IoUring`](super::Driver::IoUring) has the promises.
//!
//! The ring is only a faster way to do what a stream could do by itself. Bytes wait in the stream's own
//! buffers, and not in the kernel's care, so any thread can fall back on plain system calls:
//!
//! - A send never waits in the ring. What the socket refuses is written later, on mio's events.
//! - A receive is started only when a task has to wait. Whenever none is running, a read is a plain call.
//!
//! The ring polls mio's descriptor, so one sleep serves both.

mod connection;
mod incoming;
mod outgoing;
mod ring;
mod stream;

use std::time::Duration;

pub(super) use connection::Connection;
pub(super) use ring::Ring;
pub(super) use stream::Stream;

/// A stream buffers about this many bytes in each direction.
const BUFFER_LIMIT: usize = 64 * 1024;
/// An empty buffer keeps at most this much memory.
const IDLE_CAPACITY: usize = 8 * 1024;
/// How long a stream waits for its executor or its peer, where nothing else would end that wait.
const TIMEOUT: Duration = Duration::from_secs(5);
