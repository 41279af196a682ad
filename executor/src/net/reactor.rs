//! Asks the system which descriptors are ready, and wakes their tasks.

use std::cell::{Cell, RefCell, RefMut};
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::{Interest, Token};

use super::direction::Directions;
use crate::base::{Table, TableIndex};
use crate::mailbox::Callback;
use crate::scheduler::hooks::{EventSource, Hooks, NextEvent, Phase};
use crate::wait::QueueId;

/// While tasks are busy, the system is asked after this many polls or this long, whichever is first.
const BUSY_POLLS: u64 = 440;
const BUSY_TIME: Duration = Duration::from_millis(5);
/// It is also asked after each poll or two that took this long. Asking as often as that in the
/// midst of many short polls would only cost system calls.
const SLOW_POLL: Duration = Duration::from_millis(1);
/// How many events one call to the system can give.
const BATCH: usize = 1024;
const MAIL: Token = Token(usize::MAX);

pub(super) struct Reactor {
    /// `None` once the executor is gone, so that a handle that outlives it keeps no descriptor.
    system: RefCell<Option<System>>,
    events: Cell<Option<mio::Events>>,
    descriptors: RefCell<Table<Rc<Directions>>>,
    /// When the system was last asked, if that is known, and at which poll.
    asked: Cell<(Option<Instant>, u64)>,
    /// A descriptor that was waited on when last we looked.
    waited_on: Cell<TableIndex>,
}

struct System {
    poll: mio::Poll,
    /// Ends a sleep in `poll`.
    interrupt: Callback,
}

impl Reactor {
    pub fn of(hooks: Hooks<'_>) -> io::Result<&Self> {
        if let Some(reactor) = hooks.source() {
            return Ok(reactor);
        }
        let poll = mio::Poll::new()?;
        let waker = mio::Waker::new(poll.registry(), MAIL)?;
        let interrupt: Callback = Arc::new(move || {
            waker
                .wake()
                .expect("the reactor's own descriptor can be written")
        });
        let reactor = Self {
            system: RefCell::new(Some(System { poll, interrupt })),
            events: Cell::new(None),
            descriptors: RefCell::default(),
            asked: Cell::new((None, 0)),
            waited_on: Cell::new(TableIndex::NONE),
        };
        Ok(hooks.source_or(|| Rc::new(reactor)))
    }

    pub fn register(
        &self,
        hooks: Hooks<'_>,
        source: &mut dyn mio::event::Source,
        directions: &Rc<Directions>,
    ) -> io::Result<Token> {
        let index = self.descriptors.borrow_mut().insert(Rc::clone(directions));
        let (token, interests) = (
            Token(index.0 as usize),
            Interest::READABLE | Interest::WRITABLE,
        );
        let registered = self
            .system()
            .poll
            .registry()
            .register(source, token, interests);
        registered.inspect_err(|_| drop(self.descriptors.borrow_mut().remove(index)))?;
        hooks.activate_sources();
        Ok(token)
    }

    pub fn deregister(&self, source: &mut dyn mio::event::Source, token: Token) -> io::Result<()> {
        self.descriptors
            .borrow_mut()
            .remove(TableIndex(token.0 as u32));
        let system = self.system.borrow();
        system
            .as_ref()
            .map_or(Ok(()), |system| system.poll.registry().deregister(source))
    }

    fn system(&self) -> RefMut<'_, System> {
        RefMut::map(self.system.borrow_mut(), |system| {
            system.as_mut().expect("the executor is alive")
        })
    }

    fn ask(&self, hooks: Hooks<'_>, timeout: Option<Duration>) -> mio::Events {
        let mut events = self
            .events
            .take()
            .unwrap_or_else(|| mio::Events::with_capacity(BATCH));
        match self.system().poll.poll(&mut events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                panic!("the system will not say which sockets are ready: {error}")
            }
            _ => self.asked.set((None, hooks.polls())),
        }
        events
    }

    /// Dispatches every event that has come. Traffic that never pauses cannot keep it here.
    fn drain(&self, hooks: Hooks<'_>) {
        // Each descriptor has one event at most. Some systems give one for each direction.
        let most_batches = 2 * self.descriptors.borrow().len() / BATCH + 1;
        for _ in 0..most_batches {
            let events = self.ask(hooks, Some(Duration::ZERO));
            let is_last = events.iter().count() < BATCH;
            self.dispatch(events);
            if is_last {
                break;
            }
        }
    }

    fn dispatch(&self, events: mio::Events) {
        events.iter().for_each(|event| self.dispatch_one(event));
        self.events.set(Some(events));
    }

    fn dispatch_one(&self, event: &Event) {
        let directions = self
            .descriptors
            .borrow()
            .get(TableIndex(event.token().0 as u32))
            .cloned();
        if let Some([read, write]) = directions.as_deref() {
            read.hear(
                event.is_readable() || event.is_error(),
                event.is_read_closed(),
            );
            write.hear(
                event.is_writable() || event.is_error(),
                event.is_write_closed(),
            );
        }
    }
}

impl EventSource for Reactor {
    fn is_active(&self) -> bool {
        !self.descriptors.borrow().is_empty()
    }

    fn deliver(&self, hooks: Hooks<'_>, phase: Phase) {
        let is_due = match phase {
            Phase::Busy(now) => {
                let (asked_at, polls) = self.asked.get();
                let asked_at = asked_at.unwrap_or(now);
                self.asked.set((Some(asked_at), polls));
                let (polls, time) = (hooks.polls() - polls, now - asked_at);
                polls >= BUSY_POLLS || time >= if polls <= 2 { SLOW_POLL } else { BUSY_TIME }
            }
            Phase::AfterSleep => false,
            Phase::BeforeIdle => true,
        };
        if is_due && self.is_active() {
            self.drain(hooks);
            if let Phase::Busy(now) = phase {
                self.asked.set((Some(now), hooks.polls()));
            }
        }
    }

    fn next_event(&self, hooks: Hooks<'_>) -> NextEvent {
        let descriptors = self.descriptors.borrow();
        let is_waited_on = |directions: &Rc<Directions>| {
            directions
                .iter()
                .any(|direction| direction.is_waited_on(hooks))
        };
        if !descriptors
            .get(self.waited_on.get())
            .is_some_and(is_waited_on)
        {
            match descriptors
                .iter()
                .find(|(_, directions)| is_waited_on(directions))
            {
                Some((key, _)) => self.waited_on.set(key),
                None => return NextEvent::Never,
            }
        }
        NextEvent::Unknown
    }

    fn sleep(&self, hooks: Hooks<'_>, timeout: Option<Duration>) -> bool {
        // With no descriptor, the mailbox's own sleep is better: it is not rounded to milliseconds.
        if !self.is_active() {
            return false;
        }
        let mut events = None;
        let interrupt = Arc::clone(&self.system().interrupt);
        hooks
            .address()
            .mailbox
            .sleep_in(interrupt, || events = Some(self.ask(hooks, timeout)));
        events.into_iter().for_each(|events| self.dispatch(events));
        true
    }

    fn queues(&self) -> Vec<QueueId> {
        let descriptors = self.descriptors.borrow();
        let directions = descriptors.iter().flat_map(|(_, directions)| &**directions);
        directions.map(|direction| direction.waiters.id()).collect()
    }

    fn trim(&self, capacity: usize) {
        self.descriptors.borrow_mut().trim(capacity);
    }

    fn close(&self) {
        self.system.take();
        self.events.take();
        let descriptors: Vec<_> = self
            .descriptors
            .borrow()
            .iter()
            .map(|(_, directions)| Rc::clone(directions))
            .collect();
        descriptors
            .iter()
            .flat_map(|directions| directions.iter())
            .for_each(|direction| direction.hear(true, true));
    }
}

/// A duplicate of the descriptor that the reactor sleeps on.
#[cfg(unix)]
pub(crate) fn reactor_fd(hooks: Hooks<'_>) -> io::Result<std::os::fd::OwnedFd> {
    let system = Reactor::of(hooks)?.system();
    std::os::fd::AsFd::as_fd(system.poll.registry()).try_clone_to_owned()
}
