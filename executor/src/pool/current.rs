//! The pool task that a worker is polling.
//!
//! What the task's own code may ask about is copied here from its metadata, before each poll.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use super::queues::default_priority;
use super::task::Metadata;
use crate::base::{Id, Identity};
use crate::task::guest::Guest;

bitflags::bitflags! {
    /// What is known of the poll in progress. This is empty between polls.
    #[derive(Clone, Copy, Default)]
    pub(super) struct PollFlags: u8 {
        const POLLING = 1;
        /// The task is to be cancelled instead of polled.
        const CANCEL = 1 << 1;
        /// The task has just suspended for the first time.
        const FIRST_POLL = 1 << 2;
        const NAMED = 1 << 3;
        /// The task has a [`Guest`].
        const GUEST = 1 << 4;
    }
}

pub(super) struct CurrentTask {
    flags: Cell<PollFlags>,
    id: Cell<Id>,
    location: Cell<&'static Location<'static>>,
    name: RefCell<Option<Arc<str>>>,
    queued_at: Cell<u8>,
    /// This stays after the poll, with its task's id, for the handlers that run between polls.
    guest: RefCell<Option<(Id, Arc<Guest>)>>,
    /// This is the pool's count of changed tasks, and then its value when this task was picked.
    changes: Arc<AtomicUsize>,
    changes_seen: Cell<usize>,
}

impl CurrentTask {
    pub fn new(changes: Arc<AtomicUsize>) -> Self {
        Self {
            flags: Cell::default(),
            id: Cell::new(Id::next()),
            location: Cell::new(Location::caller()),
            name: RefCell::default(),
            queued_at: Cell::new(default_priority()),
            guest: RefCell::default(),
            changes,
            changes_seen: Cell::new(0),
        }
    }

    /// Whether any task has been aborted, failed or given a new priority since the last call.
    #[inline(always)]
    pub fn notice_changes(&self) -> bool {
        let changes = self.changes.load(Ordering::Acquire);
        self.changes_seen.replace(changes) != changes
    }

    #[inline(always)]
    pub fn begin(&self, task: &Metadata, cancel: bool) {
        self.id.set(task.id);
        self.location.set(task.location);
        self.queued_at.set(task.queued_at());
        let mut flags = PollFlags::POLLING;
        flags.set(PollFlags::CANCEL, cancel || task.is_aborted());
        self.flags.set(flags);
        if let Some(name) = task.name() {
            self.set_name(name);
        }
        if let Some(guest) = task.guest() {
            self.set_guest(guest);
        }
    }

    #[cold]
    fn set_name(&self, name: &Arc<str>) {
        self.name.replace(Some(Arc::clone(name)));
        self.set(PollFlags::NAMED);
    }

    #[cold]
    fn set_guest(&self, guest: &Arc<Guest>) {
        self.guest.replace(Some((self.id.get(), Arc::clone(guest))));
        self.set(PollFlags::GUEST);
    }

    #[inline(always)]
    pub fn end(&self) {
        if self.flags.take().contains(PollFlags::NAMED) {
            self.name.take();
        }
    }

    #[inline(always)]
    pub fn has(&self, flags: PollFlags) -> bool {
        self.flags.get().intersects(flags)
    }

    #[inline]
    pub fn set(&self, flag: PollFlags) {
        self.flags.update(|flags| flags | flag);
    }

    pub fn identity(&self) -> Identity {
        let name = self.name.borrow().clone();
        let (id, location) = (self.id.get(), self.location.get());
        Identity { id, location, name }
    }

    /// The priority that a task spawned now inherits.
    #[inline]
    pub fn priority(&self) -> u8 {
        if self.has(PollFlags::GUEST) {
            self.make_guest().priority()
        } else if self.has(PollFlags::POLLING) {
            self.queued_at.get()
        } else {
            default_priority()
        }
    }

    /// Whether the task's priority has fallen below the one that it was queued at.
    pub fn is_demoted(&self) -> bool {
        self.priority() < self.queued_at.get()
    }

    /// The guest of the task that is being polled or was polled last, if it has one.
    #[cold]
    pub fn guest(&self) -> Option<Arc<Guest>> {
        let (id, guest) = self.guest.borrow().clone()?;
        (id == self.id.get()).then_some(guest)
    }

    /// The guest of the task that is being polled, which gets one if it has none.
    #[cold]
    pub fn make_guest(&self) -> Arc<Guest> {
        self.guest().unwrap_or_else(|| {
            let (identity, changes) = (self.identity(), Arc::clone(&self.changes));
            let guest = Arc::new(Guest::new(identity, self.queued_at.get(), changes));
            self.set_guest(&guest);
            guest
        })
    }

    /// Gives the task, which is suspending, a guest that can wake it.
    #[cold]
    pub fn keep_guest(&self, task: &Metadata, waker: &Waker) {
        if task.guest().is_none() {
            let guest = self.make_guest();
            task.set_guest(Arc::clone(&guest));
            guest.set_waker(Some(waker.clone()));
            // A failure that came before the waker has woken nobody.
            if guest.must_fail() {
                waker.wake_by_ref();
            }
        }
    }

    /// Takes the waker of the task, which has ended, out of its guest, so that the task is freed.
    #[inline]
    pub fn release_guest(&self) {
        if self.has(PollFlags::GUEST) {
            self.make_guest().set_waker(None);
            self.forget_guest();
        }
    }

    /// Leaves no task as the one that was polled last.
    pub fn forget_guest(&self) {
        self.guest.take();
    }

    #[cfg(feature = "tracing")]
    pub fn trace(&self, worker: usize) {
        tracing::trace!(
            target: "fred_executor::pool",
            {
                worker,
                task.id = self.id.get().as_u64(),
                task.name = self.identity().name.as_deref(),
                task.priority = self.queued_at.get(),
            },
            "{}",
            if self.has(PollFlags::CANCEL) { "cancel" } else { "poll" },
        );
    }
}
