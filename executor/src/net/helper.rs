//! The thread that polls a reactor while its owner does not.
//!
//! A wait that is not an owner's task's may outlast the run, or may block the very thread that should
//! poll for it. The first such wait starts this thread. It takes the poller once the owner has left
//! that alone for a while, and gives it back when the owner asks.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::descriptors::Descriptors;
use super::reactor::Reactor;
use crate::base::{IgnorePoison, discard};
use crate::mailbox::Address;
use crate::wait::waker::{Wakeup, wake_foreign};

/// A busy owner polls at least twice in this time.
const ABSENCE: Duration = Duration::from_millis(10);
const PAUSE: Duration = Duration::from_micros(50);

#[derive(Default)]
pub(super) struct Helper {
    thread: Mutex<Option<JoinHandle<()>>>,
    has_started: AtomicBool,
    /// The owner has said that it is leaving, so there is no need to wait and see.
    is_called: AtomicBool,
}

impl Helper {
    /// Starts the thread, unless it has been started.
    #[inline]
    pub fn start(reactor: &Arc<Reactor>) -> io::Result<()> {
        let this = &reactor.helper;
        if !this.has_started.load(Acquire) {
            let mut thread = this.thread.lock().ignore_poison();
            if thread.is_none() {
                let reactor = Arc::clone(reactor);
                let builder = thread::Builder::new().name("fred-reactor".into());
                *thread = Some(builder.spawn(move || stand_in(&reactor))?);
                this.has_started.store(true, Release);
            }
        }
        Ok(())
    }

    /// Has the thread take the poller at once.
    pub fn call(reactor: &Arc<Reactor>) -> io::Result<()> {
        Self::start(reactor)?;
        reactor.helper.is_called.store(true, Release);
        let thread = reactor.helper.thread.lock().ignore_poison();
        thread.iter().for_each(|handle| handle.thread().unpark());
        Ok(())
    }

    /// Waits for the thread to find that the poller is gone. If it is in a wake, which may be waiting
    /// for the caller, it is left to end by itself once `wake_deadline` has passed.
    pub fn join(&self, wake_deadline: Option<Instant>) {
        let Some(handle) = self.thread.lock().ignore_poison().take() else {
            return;
        };
        handle.thread().unpark();
        while wake_deadline.is_some() && !handle.is_finished() {
            if !pause_before(wake_deadline) {
                return;
            }
        }
        handle.join().unwrap_or_else(discard);
    }
}

/// Gives the helper a moment to end its wake, unless `deadline` has passed. Tells whether it did so.
pub(super) fn pause_before(deadline: Option<Instant>) -> bool {
    let is_early = deadline.is_some_and(|deadline| Instant::now() < deadline);
    if is_early {
        thread::sleep(PAUSE);
    }
    is_early
}

fn stand_in(reactor: &Reactor) {
    let announce_ring = Waker::from(Arc::new(Announce(reactor.owner)));
    while reactor.check_open().is_ok() {
        let mut visits = reactor.visits();
        thread::park_timeout(ABSENCE);
        if reactor.helper.is_called.swap(false, Acquire) {
            visits = reactor.visits();
        } else if reactor.visits() != visits {
            continue;
        }
        while let Some(waker) = next_waker(reactor, visits, &announce_ring) {
            wake_foreign(waker);
        }
    }
}

/// Polls until there is somebody to wake, or the owner is back. The poller is free again on return.
fn next_waker(reactor: &Reactor, visits: usize, announce_ring: &Waker) -> Option<Waker> {
    // While the owner sleeps in the poller, this blocks, and so an idle executor costs no wake-ups.
    let mut poller = reactor.poller();
    let poller = poller.as_mut()?;
    loop {
        let next = poller.handover.next_for_helper();
        if next.is_some() || reactor.visits() != visits || reactor.is_wanted() {
            return next;
        }
        let timeout = poller.limit(reactor, None, !poller.rounds.is_empty());
        poller.ask(reactor, timeout);
        if poller.has_heard(Descriptors::RING) {
            poller.handover.add(Wakeup::Foreign(announce_ring.clone()));
        }
        poller
            .rounds
            .take_next(|waiter| poller.handover.add(waiter));
    }
}

/// A waker that has an executor look for work which only its own thread can do.
struct Announce(Address);

impl Wake for Announce {
    fn wake(self: Arc<Self>) {
        self.0.mailbox.notify();
    }
}
