//! Asks the system which descriptors are ready, and notes whom to wake.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::event::Event;

use super::descriptors::{Descriptor, Descriptors, Way};
use super::handover::Handover;
use super::reactor::Reactor;
use super::rounds::Rounds;

/// How many events one call to the system can give.
const BATCH: usize = 1024;
/// The waiters of other threads get this long to take their turn before the next round.
const ROUND: Duration = Duration::from_millis(1);

pub(super) struct Poller {
    poll: mio::Poll,
    events: mio::Events,
    pub rounds: Rounds,
    pub handover: Handover,
}

impl Poller {
    pub fn new(poll: mio::Poll) -> Self {
        Self {
            poll,
            events: mio::Events::with_capacity(BATCH),
            rounds: Rounds::default(),
            handover: Handover::default(),
        }
    }

    /// The longest that a sleep may last, if the caller would sleep for `timeout`, and may have a
    /// round of waiters left to wake.
    pub fn limit(
        &self,
        reactor: &Reactor,
        timeout: Option<Duration>,
        has_round: bool,
    ) -> Option<Duration> {
        let retry = reactor.with_descriptors(|all| all.next_retry()).flatten();
        let retry = retry.map(|time| time.saturating_duration_since(Instant::now()));
        [timeout, retry, has_round.then_some(ROUND)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Waits for events for up to `timeout`, and notes them. Tells whether there may be more.
    pub fn ask(&mut self, reactor: &Reactor, timeout: Option<Duration>) -> bool {
        let is_interrupted = match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => false,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => true,
            Err(error) => panic!("the system will not say which sockets are ready: {error}"),
        };
        reactor.with_descriptors(|all| {
            for event in &self.events {
                if let Some(descriptor) = all.get(event.token()) {
                    note(&self.rounds, descriptor, event);
                }
            }
            self.retry(all, false);
        });
        is_interrupted || self.events.iter().count() >= BATCH
    }

    /// Notes every event that has come. Traffic that never pauses cannot keep it here.
    pub fn drain(&mut self, reactor: &Reactor) {
        // Each descriptor has one event at most. Some systems give one for each direction.
        let mut batches = 0..2 * reactor.len() / BATCH + 1;
        while self.ask(reactor, Some(Duration::ZERO)) && batches.next().is_some() {}
    }

    /// Does the part of `ask` that needs no system call.
    #[cfg(all(feature = "io-uring", target_os = "linux"))]
    pub fn retry_due(&self, reactor: &Reactor) {
        reactor.with_descriptors(|all| self.retry(all, false));
    }

    /// Ends the back-offs that are due, or all of them.
    pub fn retry(&self, all: &mut Descriptors, is_early: bool) {
        while all
            .next_retry()
            .is_some_and(|due| is_early || due <= Instant::now())
        {
            if let Some((descriptor, way)) = all.pop_retry()
                && descriptor[way].note_retry()
            {
                self.rounds.add(descriptor, way);
            }
        }
    }

    /// Whether the last answer had an event for this token.
    pub fn has_heard(&self, token: mio::Token) -> bool {
        self.events.iter().any(|event| event.token() == token)
    }
}

fn note(rounds: &Rounds, descriptor: &Arc<Descriptor>, event: &Event) {
    let read = (
        event.is_readable(),
        event.is_read_closed() || event.is_priority(),
    );
    let write = (event.is_writable(), event.is_write_closed());
    for (way, (is_ready, is_irregular)) in Way::BOTH.into_iter().zip([read, write]) {
        let is_irregular = is_irregular || event.is_error();
        if (is_ready || is_irregular) && descriptor[way].note_event(is_irregular) {
            rounds.add(descriptor, way);
        }
    }
}
