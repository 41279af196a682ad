//! Asks the system which descriptors are ready, and wakes those who wait for them.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::event::Event;

use super::descriptors::{Descriptor, Descriptors, Way};
use super::reactor::Reactor;

/// How many events one call to the system can give.
const BATCH: usize = 1024;
/// An event wakes this many of a direction's waiters. If it is still ready in the next round, twice as
/// many are woken, and so on. Waking them all would make each message cost as much as there are waiters.
const FIRST_WAKES: usize = 8;
/// The waiters of other threads get this long to take their turn before the next round.
const ROUND: Duration = Duration::from_millis(1);

/// A direction that is ready and has waiters.
struct Due {
    descriptor: Arc<Descriptor>,
    way: Way,
    wakes: usize,
}

pub(super) struct Poller {
    poll: mio::Poll,
    events: mio::Events,
    due: VecDeque<Due>,
}

impl Poller {
    pub fn new(poll: mio::Poll) -> Self {
        Self {
            poll,
            events: mio::Events::with_capacity(BATCH),
            due: VecDeque::new(),
        }
    }

    /// The longest that a sleep may last, if the caller would sleep for `timeout`.
    pub fn limit(&self, reactor: &Reactor, timeout: Option<Duration>) -> Option<Duration> {
        let retry = reactor.with_descriptors(|all| all.next_retry()).flatten();
        let retry = retry.map(|time| time.saturating_duration_since(Instant::now()));
        [timeout, retry, self.has_due().then_some(ROUND)]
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
                    note(&mut self.due, descriptor, event);
                }
            }
            if all.next_retry().is_some() {
                self.retry(all, Some(Instant::now()));
            }
        });
        is_interrupted || self.events.iter().count() >= BATCH
    }

    /// Notes every event that has come. Traffic that never pauses cannot keep it here.
    pub fn drain(&mut self, reactor: &Reactor) {
        // Each descriptor has one event at most. Some systems give one for each direction.
        let mut batches = 0..2 * reactor.len() / BATCH + 1;
        while self.ask(reactor, Some(Duration::ZERO)) && batches.next().is_some() {}
    }

    /// Ends the back-offs that are due by `time`, or all of them.
    pub fn retry(&mut self, all: &mut Descriptors, time: Option<Instant>) {
        while all
            .next_retry()
            .is_some_and(|due| time.is_none_or(|time| due <= time))
        {
            if let Some(descriptor) = all.pop_retry().filter(|it| it[Way::Write].note_retry()) {
                self.due.push_back(Due::new(descriptor, Way::Write));
            }
        }
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Wakes the next waiters of each direction that is ready. If a waker panics, no other is lost.
    pub fn wake_round(&mut self) {
        for _ in 0..self.due.len() {
            let Due {
                descriptor,
                way,
                wakes,
            } = &mut self.due[0];
            let mut has_more = true;
            for _ in 0..*wakes {
                let next = descriptor[*way].next_to_wake();
                has_more = next.as_ref().is_some_and(|&(_, has_more)| has_more);
                next.into_iter().for_each(|(wakeup, _)| wakeup.wake());
                if !has_more {
                    break;
                }
            }
            *wakes = wakes.saturating_mul(2);
            let served = self.due.pop_front();
            self.due.extend(served.filter(|_| has_more));
        }
    }
}

impl Due {
    fn new(descriptor: &Arc<Descriptor>, way: Way) -> Self {
        Self {
            descriptor: Arc::clone(descriptor),
            way,
            wakes: FIRST_WAKES,
        }
    }
}

fn note(due: &mut VecDeque<Due>, descriptor: &Arc<Descriptor>, event: &Event) {
    let read = (
        event.is_readable(),
        event.is_read_closed() || event.is_priority(),
    );
    let write = (event.is_writable(), event.is_write_closed());
    for (way, (is_ready, is_irregular)) in Way::BOTH.into_iter().zip([read, write]) {
        let is_irregular = is_irregular || event.is_error();
        if (is_ready || is_irregular) && descriptor[way].note_event(is_irregular) {
            due.push_back(Due::new(descriptor, way));
        }
    }
}
