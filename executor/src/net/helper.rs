//! The thread that polls a reactor while its owner does not.
//!
//! A wait that is not an owner's task's may outlast the run, or may block the very thread that should
//! poll for it. The first such wait starts this thread. It takes the poller once the owner has left
//! that alone for a while, and gives it back when the owner asks.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::descriptors::Descriptors;
use super::reactor::Reactor;
use crate::base::{IgnorePoison, discard};

/// A busy owner polls at least twice in this time.
const ABSENCE: Duration = Duration::from_millis(10);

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

    /// Waits for the thread to find that the poller is gone.
    pub fn join(&self) {
        let handle = self.thread.lock().ignore_poison().take();
        if let Some(handle) = handle {
            handle.thread().unpark();
            handle.join().unwrap_or_else(discard);
        }
    }
}

fn stand_in(reactor: &Reactor) {
    while reactor.check_open().is_ok() {
        let mut visits = reactor.visits();
        thread::park_timeout(ABSENCE);
        if reactor.helper.is_called.swap(false, Acquire) {
            visits = reactor.visits();
        } else if reactor.visits() != visits {
            continue;
        }
        // While the owner sleeps in the poller, this blocks, and so an idle executor costs no wake-ups.
        let mut poller = reactor.poller();
        let is_away = || reactor.visits() == visits && !reactor.is_wanted();
        while let Some(poller) = poller.as_mut().filter(|_| is_away()) {
            poller.ask(
                reactor,
                poller.limit(reactor, None, !poller.rounds.is_empty()),
            );
            poller.rounds.wake_next();
            if poller.has_heard(Descriptors::RING) {
                reactor.owner.mailbox.notify();
            }
        }
    }
}
