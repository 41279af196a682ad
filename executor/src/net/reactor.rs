//! An executor's reactor, as its sockets hold it on any thread.
//!
//! Whoever holds the lock on the [`Poller`] asks the system for events. That is the executor's own
//! thread, the *owner*, except while it is away and the helper thread stands in for it.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use mio::Token;

use super::descriptors::{Descriptor, Descriptors, Way};
use super::helper::{Helper, pause_before};
use super::poller::Poller;
use super::rounds::wake;
use crate::base::IgnorePoison;
use crate::mailbox::{Address, Callback};

/// What holds a descriptor is dropped when the executor is gone, though a socket may keep the rest.
pub(super) struct Reactor {
    pub owner: Address,
    descriptors: Mutex<Option<(Descriptors, Callback)>>,
    /// How many descriptors there are. It is written under their lock, and the run loop reads it without.
    len: AtomicUsize,
    poller: Mutex<Option<Poller>>,
    /// How many times the owner has used the poller.
    visits: AtomicUsize,
    /// Whether the owner is waiting for the poller's lock.
    is_wanted: AtomicBool,
    is_closed: AtomicBool,
    /// Whether a call on a socket has succeeded since this was last taken.
    was_used: AtomicBool,
    pub helper: Helper,
}

impl Reactor {
    pub fn new(owner: Address) -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let waker = mio::Waker::new(poll.registry(), Descriptors::INTERRUPT)?;
        let interrupt: Callback = Arc::new(move || {
            waker
                .wake()
                .expect("the reactor's own descriptor can be written")
        });
        let descriptors = Descriptors::new(poll.registry().try_clone()?);
        Ok(Self {
            owner,
            descriptors: Mutex::new(Some((descriptors, interrupt))),
            len: AtomicUsize::new(0),
            poller: Mutex::new(Some(Poller::new(poll))),
            visits: AtomicUsize::new(0),
            is_wanted: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            was_used: AtomicBool::new(false),
            helper: Helper::default(),
        })
    }

    /// Gives `None` once the executor is gone. `act` must run no foreign code.
    pub fn with_descriptors<R>(&self, act: impl FnOnce(&mut Descriptors) -> R) -> Option<R> {
        let mut open = self.descriptors.lock().ignore_poison();
        open.as_mut().map(|(descriptors, _)| act(descriptors))
    }

    pub fn add(&self, labels: [&'static str; 2]) -> io::Result<(Token, Arc<Descriptor>)> {
        let added = self.with_descriptors(|all| {
            let added = all.add(labels);
            self.len.store(all.len(), Relaxed);
            added
        });
        added.ok_or_else(Self::closed)
    }

    pub fn remove(&self, token: Token) {
        self.with_descriptors(|all| {
            all.remove(token);
            self.len.store(all.len(), Relaxed);
        });
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// What ends a sleep in the poller, or else the next one.
    pub fn interrupter(&self) -> Option<Callback> {
        let open = self.descriptors.lock().ignore_poison();
        open.as_ref().map(|(_, interrupt)| Arc::clone(interrupt))
    }

    pub fn interrupt(&self) {
        self.interrupter().inspect(|interrupt| interrupt());
    }

    pub fn visits(&self) -> usize {
        self.visits.load(Acquire)
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Acquire)
    }

    /// Waits for the poller's lock, as the helper does.
    pub fn poller(&self) -> MutexGuard<'_, Option<Poller>> {
        self.poller.lock().ignore_poison()
    }

    /// Takes the poller back for the owner. The helper may have left waiters in its handover.
    fn reclaim(&self) -> MutexGuard<'_, Option<Poller>> {
        match self.poller.try_lock() {
            Ok(poller) => poller,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                self.is_wanted.store(true, Release);
                self.interrupt();
                let poller = self.poller();
                self.is_wanted.store(false, Release);
                poller
            }
        }
    }

    /// Lends the poller to the owner.
    pub fn visit<R>(&self, act: impl FnOnce(&mut Poller) -> R) -> Option<R> {
        let mut poller = self.reclaim();
        let outcome = poller.as_mut().map(act);
        self.visits.fetch_add(1, Release);
        outcome
    }

    /// If the helper is in a wake that should soon end, waits a little for that and returns true.
    pub fn yield_to_helper(&self) -> bool {
        pause_before(
            self.visit(|poller| poller.handover.wake_deadline())
                .flatten(),
        )
    }

    #[inline]
    pub fn note_use(&self) {
        if !self.was_used.load(Relaxed) {
            self.was_used.store(true, Relaxed);
        }
    }

    pub fn take_was_used(&self) -> bool {
        self.was_used.swap(false, Relaxed)
    }

    #[inline]
    pub fn check_open(&self) -> io::Result<()> {
        match self.is_closed.load(Acquire) {
            false => Ok(()),
            true => Err(Self::closed()),
        }
    }

    #[cold]
    pub fn closed() -> io::Error {
        io::Error::other(
            "this socket's executor has been dropped: keep it alive, or move the socket with `into_std`",
        )
    }

    /// Fails every wait, now and from now on.
    pub fn close(&self) {
        self.is_closed.store(true, Release);
        let Some(mut poller) = self.reclaim().take() else {
            return;
        };
        self.helper.join(poller.handover.wake_deadline());
        poller.handover.wake_rest();
        let open = self.descriptors.lock().ignore_poison().take();
        self.len.store(0, Relaxed);
        for descriptor in open.iter().flat_map(|(all, _)| all.iter()) {
            for direction in Way::BOTH.map(|way| &descriptor[way]) {
                direction.note_retry();
                while let Some((wakeup, _)) = direction.next_to_wake() {
                    wake(wakeup);
                }
            }
        }
    }
}
