//! Keeping the virtual clock from outrunning the bytes that the system has yet to deliver.
//!
//! TCP holds a small write back until the last one is acknowledged, and delays acknowledgements for
//! tens of milliseconds. A clock that jumped meanwhile would fire a timeout of any length.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use super::descriptors::Descriptors;
use super::reactor::Reactor;
use crate::raw::sockets::{acknowledge_now, unacknowledged_bytes};

/// Bytes that have not moved for this long wait for a peer that is not reading. Linux delays an
/// acknowledgement on loopback for 40 ms.
const GIVE_UP_AFTER: Duration = Duration::from_millis(60);
const PAUSE: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(super) struct InTransit {
    /// Whether a stream has been used since all were last found to be at rest.
    may_have_bytes: Cell<bool>,
    /// How many bytes were undelivered at the last look, and since when.
    undelivered: Cell<Option<(usize, Instant)>>,
}

impl InTransit {
    /// Any use counts: a write may be held back, and a read may make room for one that was.
    pub fn delays_clock_jump(&self, reactor: &Reactor, was_used: bool) -> bool {
        let Self {
            may_have_bytes,
            undelivered,
        } = self;
        if !may_have_bytes.get() && !was_used {
            return false;
        }
        let bytes = reactor.with_descriptors(count_bytes).unwrap_or(0);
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

fn count_bytes(all: &mut Descriptors) -> usize {
    let streams = || all.iter().filter_map(|it| it.tcp_stream.get().copied());
    // This also releases what a stream that has since been closed was holding back.
    streams().for_each(acknowledge_now);
    streams().map(unacknowledged_bytes).sum()
}
