//! The reactor as its executor's run loop sees it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::descriptors::{Descriptor, Way};
use super::driver::{Backend, Driver, Mio};
use super::helper::Helper;
use super::poller::Poller;
use super::reactor::Reactor;
use crate::base::{Key, Prune, Trim, Wait};
use crate::scheduler::hooks::{EventSource, Hooks, NextEvent, Phase};
use crate::wait::QueueId;

/// While tasks are busy, the system is asked after this many polls or this long, whichever is first.
const BUSY_POLLS: u64 = 440;
const BUSY_TIME: Duration = Duration::from_millis(5);
/// It is also asked after each poll or two that took this long. Asking as often as that in the
/// midst of many short polls would only cost system calls.
const SLOW_POLL: Duration = Duration::from_millis(1);

pub(super) struct Sockets {
    pub reactor: Arc<Reactor>,
    backend: Rc<dyn Backend>,
    /// Whether `run_until` has gone to sleep, and this has not looked for events since.
    is_away: Cell<bool>,
    /// When the system was last asked, if that is known, and at which poll.
    asked: Cell<(Option<Instant>, u64)>,
    /// Every descriptor that a task of this executor waits for, and some that it has waited for.
    waited_on: RefCell<Vec<Weak<Descriptor>>>,
    /// Whether a host has the reactor's descriptor, and so runs the executor when that is readable.
    is_watched_by_host: Cell<bool>,
    #[cfg(target_os = "linux")]
    in_transit: super::in_transit::InTransit,
}

impl Sockets {
    pub fn of(hooks: Hooks<'_>) -> io::Result<&Self> {
        hooks
            .source()
            .map_or_else(|| Self::add(hooks, |_| Rc::new(Mio)), Ok)
    }

    pub fn add(
        hooks: Hooks<'_>,
        backend: impl FnOnce(&Reactor) -> Rc<dyn Backend>,
    ) -> io::Result<&Self> {
        let reactor = Arc::new(Reactor::new(hooks.address())?);
        let sockets = Self {
            backend: backend(&reactor),
            reactor,
            is_away: Cell::new(false),
            asked: Cell::new((None, 0)),
            waited_on: RefCell::default(),
            is_watched_by_host: Cell::new(false),
            #[cfg(target_os = "linux")]
            in_transit: Default::default(),
        };
        Ok(hooks.source_or(|| Rc::new(sockets)))
    }

    pub fn driver(&self) -> Driver {
        self.backend.driver()
    }

    /// Wakes the next waiters of each direction that is ready, and tells whether more are left.
    fn wake_next(&self, poller: &mut Poller) -> bool {
        poller.handover.wake_rest();
        poller.rounds.wake_next();
        self.backend.wake_next() || !poller.rounds.is_empty()
    }

    pub fn is_watched_by_host(&self) -> bool {
        self.is_watched_by_host.get()
    }

    /// A task of this executor is about to wait for `descriptor`, which is not listed.
    pub fn list(&self, descriptor: &Arc<Descriptor>) {
        let mut list = self.waited_on.borrow_mut();
        list.prune_if_full(|list| list.retain(|listed| listed.strong_count() != 0));
        descriptor.is_listed.store(true, Relaxed);
        list.push(Arc::downgrade(descriptor));
    }

    /// Each descriptor that this passes over leaves the list, so idle sockets cost nothing.
    fn is_waited_on(&self, hooks: Hooks<'_>) -> bool {
        let is_alive = |key| hooks.find_task(key).is_some();
        loop {
            let Some(last) = self.waited_on.borrow().last().map(Weak::upgrade) else {
                return false;
            };
            if let Some(descriptor) = last {
                let has_waiter = |way| descriptor[way].waiters().has_live_waiter(is_alive);
                if Way::BOTH.into_iter().any(has_waiter) {
                    return true;
                }
                descriptor.is_listed.store(false, Relaxed);
            }
            self.waited_on.borrow_mut().pop();
        }
    }

    fn is_due(&self, hooks: Hooks<'_>, now: Instant) -> bool {
        let (asked_at, polls) = self.asked.get();
        let asked_at = asked_at.unwrap_or(now);
        self.asked.set((Some(asked_at), polls));
        let (polls, time) = (hooks.polls() - polls, now - asked_at);
        polls >= BUSY_POLLS || time >= if polls <= 2 { SLOW_POLL } else { BUSY_TIME }
    }
}

impl EventSource for Sockets {
    fn is_active(&self) -> bool {
        self.reactor.len() != 0
    }

    fn deliver(&self, hooks: Hooks<'_>, phase: Phase) {
        match phase {
            Phase::Busy(now) if self.is_due(hooks, now) => {
                self.catch_up(hooks);
                self.asked.set((Some(now), hooks.polls()));
            }
            Phase::Busy(_) => self.backend.submit(),
            Phase::BeforeIdle => _ = self.catch_up(hooks),
            Phase::AfterSleep if self.is_away.take() && !self.backend.is_served_by_helper() => {
                _ = self.catch_up(hooks)
            }
            Phase::AfterSleep => {}
        }
    }

    fn catch_up(&self, hooks: Hooks<'_>) -> bool {
        self.asked.set((None, hooks.polls()));
        let is_active = self.is_active();
        if is_active {
            self.reactor.visit(|poller| {
                self.backend.drain(&self.reactor, poller);
                // Those that a round wakes may all have ended or given up.
                let mut has_more = self.wake_next(poller);
                while has_more && !hooks.has_work() {
                    has_more = self.wake_next(poller);
                }
                if has_more && self.is_watched_by_host() {
                    // This keeps the host's descriptor readable until the rest have been woken.
                    self.reactor.interrupt();
                }
            });
        }
        is_active
    }

    fn next_event(&self, hooks: Hooks<'_>) -> NextEvent {
        if self.is_waited_on(hooks) {
            return NextEvent::Unknown;
        }
        // The helper may have taken out the last waiter, and not have woken it yet.
        match self.reactor.visit(|poller| poller.handover.wake_rest()) {
            Some(true) => NextEvent::In(Duration::ZERO),
            _ => NextEvent::Never,
        }
    }

    fn delays_clock_jump(&self, _: Hooks<'_>) -> bool {
        self.backend.submit();
        // The waker that the helper has in hand may be a combinator's, in one of this executor's tasks.
        if self.reactor.yield_to_helper() {
            return true;
        }
        let (reactor, was_used) = (&*self.reactor, self.reactor.take_was_used());
        if was_used {
            // A back-off is in real time, and what a task has just done may have ended the need for it.
            reactor.visit(|poller| reactor.with_descriptors(|all| poller.retry(all, true)));
        }
        #[cfg(target_os = "linux")]
        return self.in_transit.delays_clock_jump(reactor, was_used);
        #[cfg(not(target_os = "linux"))]
        false
    }

    fn sleep(&self, hooks: Hooks<'_>, timeout: Option<Duration>) -> bool {
        // With no descriptor, the mailbox's own sleep is better: it is not rounded to milliseconds.
        let reactor = &*self.reactor;
        let Some(interrupt) = reactor.interrupter().filter(|_| self.is_active()) else {
            return false;
        };
        reactor.visit(|poller| {
            self.backend.submit();
            let has_more = self.wake_next(poller);
            if !hooks.has_work() {
                let timeout = poller.limit(reactor, timeout, has_more);
                let sleep = || self.backend.sleep(reactor, poller, timeout);
                hooks.address().mailbox.sleep_in(interrupt, sleep);
                self.asked.set((None, hooks.polls()));
                self.wake_next(poller);
            }
        });
        true
    }

    fn run_ended(&self) {
        self.backend.run_ended();
    }

    fn keep_watch(&self, _: Hooks<'_>) {
        if self.is_active() {
            self.is_away.set(true);
            let signalled = self.backend.signal_between_runs(&self.reactor);
            signalled.and_then(|()| Helper::call(&self.reactor)).unwrap_or_else(|error| {
                panic!("`run_until` needs a thread and a descriptor to watch sockets, and the system refused one: {error}")
            });
        }
    }

    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        describe(&self.reactor, add);
    }

    fn queues(&self) -> Vec<QueueId> {
        queues(&self.reactor)
    }

    fn trim(&self, capacity: usize) {
        self.backend.trim(capacity);
        self.reactor.with_descriptors(|all| all.trim(capacity));
        let mut list = self.waited_on.borrow_mut();
        if list.len() > capacity.max(4 * self.reactor.len()) {
            list.retain(|listed| listed.strong_count() != 0);
        }
        list.trim(capacity);
    }

    fn close(&self) {
        self.waited_on.take();
        self.backend.close(&self.reactor);
        self.reactor.close();
    }
}

/// The reactors of other executors that this one's tasks have waited on, so that dumps can name those waits.
#[derive(Default)]
pub(super) struct OtherReactors(RefCell<Vec<Weak<Reactor>>>);

impl OtherReactors {
    pub fn add(&self, reactor: &Arc<Reactor>) {
        let mut all = self.0.borrow_mut();
        if !all
            .iter()
            .any(|known| known.as_ptr() == Arc::as_ptr(reactor))
        {
            all.retain(|known| known.strong_count() != 0);
            all.push(Arc::downgrade(reactor));
        }
    }

    fn all(&self) -> Vec<Arc<Reactor>> {
        self.0.borrow().iter().filter_map(Weak::upgrade).collect()
    }
}

impl EventSource for OtherReactors {
    fn describe(&self, add: &mut dyn FnMut(Key, Wait)) {
        self.all().iter().for_each(|reactor| describe(reactor, add));
    }

    fn queues(&self) -> Vec<QueueId> {
        self.all()
            .iter()
            .flat_map(|reactor| queues(reactor))
            .collect()
    }
}

/// Each wait of a task for one of the reactor's descriptors, with the label and number of its queue.
fn waits(reactor: &Reactor) -> Vec<(Key, (&'static str, QueueId))> {
    let mut waits = Vec::new();
    reactor.with_descriptors(|all| {
        for (descriptor, way) in all.iter().flat_map(|it| Way::BOTH.map(|way| (it, way))) {
            let waiters = descriptor[way].waiters();
            waits.extend(waiters.tasks().map(|key| (key, descriptor.name(way))));
        }
    });
    waits
}

fn describe(reactor: &Reactor, add: &mut dyn FnMut(Key, Wait)) {
    for (key, (label, QueueId(number))) in waits(reactor) {
        add(
            key,
            Wait::Queue {
                label,
                number,
                holder: None,
            },
        );
    }
}

fn queues(reactor: &Reactor) -> Vec<QueueId> {
    waits(reactor)
        .into_iter()
        .map(|(_, (_, queue))| queue)
        .collect()
}

/// A duplicate of the descriptor that the reactor sleeps on.
#[cfg(unix)]
pub(crate) fn reactor_fd(hooks: Hooks<'_>) -> io::Result<std::os::fd::OwnedFd> {
    use std::os::fd::AsFd;
    let sockets = Sockets::of(hooks)?;
    sockets.is_watched_by_host.set(true);
    sockets.backend.signal_between_runs(&sockets.reactor)?;
    let duplicate = sockets
        .reactor
        .with_descriptors(|all| all.registry.as_fd().try_clone_to_owned());
    duplicate.ok_or_else(Reactor::closed)?
}
