//! Keeping the virtual clock from outrunning the bytes that the system has yet to deliver.
//!
//! TCP holds a small write back until the last one is acknowledged, and delays acknowledgements for
//! tens of milliseconds. A clock that jumped meanwhile would fire a timeout of any length.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::os::fd::RawFd;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use crate::raw::tcp_queue::{acknowledge_now, unacknowledged_bytes};
use crate::scheduler::hooks::{EventSource, Hooks};

/// Bytes that have not moved for this long wait for a peer that is not reading. Linux delays an
/// acknowledgement on loopback for 40 ms.
const GIVE_UP_AFTER: Duration = Duration::from_millis(60);
const PAUSE: Duration = Duration::from_micros(200);

/// One executor's TCP streams.
#[derive(Default)]
pub(super) struct InTransit {
    streams: RefCell<BTreeSet<RawFd>>,
    /// Whether a stream has been used since all were last found to be at rest.
    may_have_bytes: Cell<bool>,
    /// How many bytes were undelivered at the last look, and since when.
    undelivered: Cell<Option<(usize, Instant)>>,
}

/// Lists a stream until it is dropped, which must be before the stream is closed.
pub(super) struct Listed(Rc<InTransit>, RawFd);

impl Listed {
    pub fn new(hooks: Hooks<'_>, stream: RawFd) -> Self {
        let list = Rc::clone(&hooks.source_or(Rc::<Source>::default).0);
        list.streams.borrow_mut().insert(stream);
        Self(list, stream)
    }

    /// A write may be held back, and a read may make room for one that was.
    #[inline]
    pub fn note_use(&self) {
        self.0.may_have_bytes.set(true);
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.streams.borrow_mut().remove(&self.1);
    }
}

#[derive(Default)]
struct Source(Rc<InTransit>);

impl EventSource for Source {
    fn delays_clock_jump(&self, _: Hooks<'_>) -> bool {
        let InTransit {
            streams,
            may_have_bytes,
            undelivered,
        } = &*self.0;
        if !may_have_bytes.get() {
            return false;
        }
        let streams = streams.borrow();
        // This also releases what a stream that has since been closed was holding back.
        streams.iter().copied().for_each(acknowledge_now);
        let bytes = streams.iter().copied().map(unacknowledged_bytes).sum();
        let unchanged = undelivered.get().filter(|&(earlier, _)| earlier == bytes);
        let since = unchanged.map_or_else(Instant::now, |(_, since)| since);
        undelivered.set((bytes != 0).then_some((bytes, since)));
        may_have_bytes.set(bytes != 0 && since.elapsed() < GIVE_UP_AFTER);
        if may_have_bytes.get() && unchanged.is_some() {
            thread::sleep(PAUSE);
        }
        may_have_bytes.get()
    }
}
