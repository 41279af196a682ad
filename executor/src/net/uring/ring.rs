//! An executor's ring: gathers its streams' operations, enters the kernel, and hands out the results.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::rc::{Rc, Weak};
use std::sync::{self, Arc};
use std::time::{Duration, Instant};

use mio::Interest;
use mio::unix::SourceFd;

use super::{Connection, TIMEOUT};
use crate::base::{Prune, Spin, Trim};
use crate::mailbox::Address;
use crate::net::descriptors::{Descriptors, Way};
use crate::net::driver::{Backend, Driver};
use crate::net::poller::Poller;
use crate::net::reactor::Reactor;
use crate::net::rounds::Rounds;
use crate::raw::uring::{self, Completion, ReceiveId, Wait};

/// In one call, recent kernels serve only this many of the receives that have something to report.
const RECEIVES_PER_CALL: usize = 20;

thread_local! {
    /// A stream is `Send`, so it cannot hold its ring. On the ring's thread, it finds it here.
    static RINGS: RefCell<Vec<(Address, Weak<Ring>)>> = const { RefCell::new(Vec::new()) };
}

pub(in crate::net) struct Ring {
    /// This is `None` once the executor is gone. No foreign code runs while it is borrowed.
    ring: RefCell<Option<uring::Ring<Arc<Connection>>>>,
    /// The connections that have a batch to send.
    listed: RefCell<Vec<Arc<Connection>>>,
    /// The connections whose bytes the socket has refused, and some that have written them since.
    refused: RefCell<Vec<sync::Weak<Connection>>>,
    /// The connections that have come back from the kernel. Dropping one may run a waker's destructor.
    returned: Cell<Vec<(Arc<Connection>, Sequel)>>,
    receives: Cell<usize>,
    /// Whether the last call completed nothing. After any other, the kernel may have kept work back, and
    /// neither its flag nor the signal tells of that.
    is_quiet: Cell<bool>,
    rounds: Rounds,
    spin: Spin,
    mio: Cell<MioState>,
    /// Becomes readable when the ring has work between runs, once somebody watches for that.
    signal: OnceCell<File>,
}

/// What is left to do for a connection that has come back, once the ring is no longer borrowed.
enum Sequel {
    Nothing,
    WriteRefused,
    WakeReaders,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MioState {
    Unknown,
    /// The ring is polling its descriptor, and has had no answer.
    Quiet,
    HasEvents,
}

impl Ring {
    pub fn new(reactor: &Reactor) -> io::Result<Rc<Self>> {
        let mio = reactor.with_descriptors(|all| all.registry.as_fd().try_clone_to_owned());
        let ring = Rc::new(Self {
            ring: RefCell::new(Some(uring::Ring::new(mio.ok_or_else(Reactor::closed)??)?)),
            listed: RefCell::default(),
            refused: RefCell::default(),
            returned: Cell::default(),
            receives: Cell::new(0),
            is_quiet: Cell::new(true),
            rounds: Rounds::default(),
            spin: Spin::default(),
            mio: Cell::new(MioState::Unknown),
            signal: OnceCell::new(),
        });
        let listed = RINGS.try_with(|rings| {
            rings
                .borrow_mut()
                .push((reactor.owner, Rc::downgrade(&ring)))
        });
        listed.map(|()| ring).map_err(io::Error::other)
    }

    /// The reactor's ring, if it has an open one and this is its thread.
    #[inline]
    pub(super) fn of(reactor: &Reactor) -> Option<Rc<Self>> {
        let find = |rings: &RefCell<Vec<(Address, Weak<Self>)>>| {
            rings
                .borrow()
                .iter()
                .find(|(owner, _)| *owner == reactor.owner)?
                .1
                .upgrade()
        };
        RINGS.try_with(find).ok()?
    }

    fn with_kernel<R>(
        &self,
        act: impl FnOnce(&mut uring::Ring<Arc<Connection>>) -> R,
    ) -> Option<R> {
        self.ring.borrow_mut().as_mut().map(act)
    }

    pub(super) fn list(&self, connection: &Arc<Connection>) {
        self.listed.borrow_mut().push(Arc::clone(connection));
    }

    pub(super) fn receive(&self, connection: &Arc<Connection>) -> ReceiveId {
        self.receives.update(|count| count + 1);
        self.with_kernel(|ring| ring.receive(Arc::clone(connection)))
            .expect("a ring that can be found is open")
    }

    pub(super) fn cancel(&self, receive: ReceiveId) {
        self.with_kernel(|ring| ring.cancel(receive));
    }

    fn has_submissions(&self) -> bool {
        !self.listed.borrow().is_empty() || self.with_kernel(|ring| ring.has_queued()) == Some(true)
    }

    /// Submits what there is, notes what has completed, and tells how much that was.
    fn enter(&self, wait: Wait) -> usize {
        let mut returned = self.returned.take();
        let completions = self.with_kernel(|ring| {
            for connection in self.listed.borrow_mut().drain(..) {
                match connection.take_batch() {
                    Some(bytes) => ring.send(connection, bytes),
                    None => {
                        self.note_event(&connection, Way::Write, false);
                        returned.push((connection, Sequel::Nothing));
                    }
                }
            }
            ring.enter(wait)
                .unwrap_or_else(|error| panic!("the system will not run io_uring: {error}"));
            let mut full = Vec::new();
            let completions =
                ring.reap(|completion| self.note(completion, &mut returned, &mut full));
            self.is_quiet.set(completions == 0);
            full.into_iter().for_each(|receive| ring.cancel(receive));
            completions
        });
        self.release(returned);
        completions.unwrap_or(0)
    }

    /// A receive that has filled its stream's buffer is added to `full`.
    fn note(
        &self,
        completion: Completion<'_, Arc<Connection>>,
        returned: &mut Vec<(Arc<Connection>, Sequel)>,
        full: &mut Vec<ReceiveId>,
    ) {
        match completion {
            Completion::Received(connection, bytes) => {
                full.extend(connection.received(bytes));
                self.note_event(connection, Way::Read, false);
            }
            Completion::ReceiveEnded(connection, outcome) => {
                self.receives.update(|count| count - 1);
                connection.receive_ended(outcome);
                self.note_event(&connection, Way::Read, false);
                returned.push((connection, Sequel::WakeReaders));
            }
            Completion::Sent(connection, bytes, outcome) => {
                let sent = connection.sent(bytes, outcome);
                let sequel = match sent.is_refused {
                    true => Sequel::WriteRefused,
                    false => Sequel::Nothing,
                };
                self.note_event(&connection, Way::Write, false);
                if sent.has_read_error {
                    self.note_event(&connection, Way::Read, true);
                }
                returned.push((connection, sequel));
            }
            Completion::Readable => self.mio.set(MioState::HasEvents),
        }
    }

    fn note_event(&self, connection: &Connection, way: Way, is_irregular: bool) {
        let descriptor = &connection.socket.waits.descriptor;
        if descriptor[way].note_event(is_irregular) {
            self.rounds.add(descriptor, way);
        }
    }

    fn release(&self, mut returned: Vec<(Arc<Connection>, Sequel)>) {
        for (connection, sequel) in returned.drain(..) {
            match sequel {
                Sequel::Nothing => {}
                Sequel::WriteRefused => {
                    self.note_refusal(&connection);
                    connection.write_refused();
                }
                Sequel::WakeReaders => connection.wake_reading_tasks(),
            }
        }
        self.returned.set(returned);
    }

    fn note_refusal(&self, connection: &Arc<Connection>) {
        let mut refused = self.refused.borrow_mut();
        refused.prune_if_full(|refused| {
            refused.sort_unstable_by_key(sync::Weak::as_ptr);
            refused.dedup_by_key(|connection| connection.as_ptr());
            refused.retain(|connection| connection.strong_count() != 0);
        });
        refused.push(Arc::downgrade(connection));
    }

    /// Enters until nothing more completes, and tells whether that was reached. Traffic that never
    /// pauses cannot keep it here.
    fn enter_until_quiet(&self) -> bool {
        (0..self.receives.get() / RECEIVES_PER_CALL + 3).any(|_| self.enter(Wait::No) == 0)
    }

    /// Carries out all that has been asked of the ring, for a caller that the run loop will not follow.
    pub(super) fn settle(&self) {
        if self.has_submissions() || !self.is_quiet.get() {
            if !self.enter_until_quiet() {
                self.raise_signal();
            }
            while self.wake_next() {}
        }
    }

    /// Waits for a completion for up to `timeout`. It may return earlier.
    fn wait(&self, timeout: Option<Duration>) {
        if !self.spin.is_worth_a_try(timeout) {
            return self.spin.note_sleep(self.enter(Wait::ForOne(timeout)) != 0);
        }
        // Only after a call that has completed nothing does the kernel's flag tell of all its work.
        if self.enter(Wait::No) == 0 {
            self.with_kernel(|ring| self.spin.until(|| ring.has_work()));
            self.enter(Wait::No);
        }
    }

    fn raise_signal(&self) {
        // This fails only if the count is full, and then the descriptor is readable.
        self.signal
            .get()
            .inspect(|&(mut signal)| _ = signal.write(&1_u64.to_ne_bytes()));
    }

    /// Prepares for a call that must also learn of mio's events.
    fn poll_mio(&self) {
        self.with_kernel(|ring| {
            if self.signal.get().is_some() {
                // The signal is among mio's descriptors, so each completion would cause another.
                ring.set_signal(false);
            }
            if self.mio.get() == MioState::Unknown {
                self.mio.set(MioState::Quiet);
                ring.poll();
            }
        });
    }

    fn ask_mio(&self, reactor: &Reactor, poller: &mut Poller) {
        if self.mio.get() == MioState::HasEvents {
            self.mio.set(MioState::Unknown);
            poller.drain(reactor);
        } else {
            poller.retry_due(reactor);
        }
    }
}

impl Backend for Ring {
    fn driver(&self) -> Driver {
        Driver::IoUring
    }

    fn drain(&self, reactor: &Reactor, poller: &mut Poller) {
        self.poll_mio();
        if !self.enter_until_quiet() {
            self.raise_signal();
        }
        self.ask_mio(reactor, poller);
    }

    fn sleep(&self, reactor: &Reactor, poller: &mut Poller, timeout: Option<Duration>) {
        self.poll_mio();
        if self.mio.get() == MioState::Quiet {
            self.wait(timeout);
        }
        self.ask_mio(reactor, poller);
    }

    /// Only the owner can enter the ring, so the helper merely announces that there is work.
    fn is_served_by_helper(&self) -> bool {
        false
    }

    fn submit(&self) {
        if self.has_submissions() {
            self.enter(Wait::No);
            self.wake_next();
        }
    }

    fn wake_next(&self) -> bool {
        self.rounds.wake_next();
        !self.rounds.is_empty()
    }

    fn signal_between_runs(&self, reactor: &Reactor) -> io::Result<()> {
        if self.signal.get().is_none() {
            let signal = self
                .with_kernel(|ring| ring.register_signal())
                .ok_or_else(Reactor::closed)??;
            let source = &mut SourceFd(&signal.as_raw_fd());
            let watch = |all: &mut Descriptors| {
                all.registry
                    .register(source, Descriptors::RING, Interest::READABLE)
            };
            reactor
                .with_descriptors(watch)
                .ok_or_else(Reactor::closed)??;
            self.signal.get_or_init(|| signal.into());
            // The kernel signals only the first of the work that it puts off, which may have come already.
            self.raise_signal();
        }
        Ok(())
    }

    fn run_ended(&self) {
        self.settle();
        if self.signal.get().is_some()
            && self.with_kernel(|ring| ring.set_signal(true)) == Some(true)
        {
            self.raise_signal();
        }
    }

    fn trim(&self, capacity: usize) {
        self.with_kernel(|ring| ring.trim(capacity));
        self.listed.borrow_mut().trim(capacity);
        let mut returned = self.returned.take();
        returned.trim(capacity);
        self.returned.set(returned);
    }

    fn close(&self, reactor: &Reactor) {
        self.settle();
        _ = RINGS.try_with(|rings| {
            rings
                .borrow_mut()
                .retain(|(owner, _)| *owner != reactor.owner)
        });
        let (mut returned, ring) = (Vec::new(), self.ring.take());
        if let Some(mut ring) = ring {
            ring.cancel_all(|completion| self.note(completion, &mut returned, &mut Vec::new()));
        }
        self.release(returned);
        while self.wake_next() {}

        let (deadline, refused) = (Instant::now() + TIMEOUT, self.refused.take());
        for connection in refused.iter().filter_map(sync::Weak::upgrade) {
            while !connection.lock().outgoing.is_flushed() && Instant::now() < deadline {
                reactor.visit(|poller| {
                    // The helper may have written the last bytes just now, so no event need follow.
                    poller.ask(reactor, Some(Duration::from_millis(10)));
                    poller.handover.wake_rest();
                    poller.rounds.wake_next();
                });
            }
        }
    }
}
