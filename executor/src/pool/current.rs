//! The pool task that a worker is polling.
//!
//! async-task does not let a future read its own task's metadata, so it is copied here first.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;

use super::queues::default_priority;
use super::task::{CompactIdentity, Metadata, Name};
use crate::base::Id;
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
        /// The guest was made in this poll, so the task's metadata does not have it yet.
        const NEW_GUEST = 1 << 5;
    }
}

pub(super) struct CurrentTask {
    flags: Cell<PollFlags>,
    id: Cell<Id>,
    location: Cell<&'static Location<'static>>,
    name: RefCell<Option<Name>>,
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

    /// Whether the task may have been aborted between its pick and its poll. Such an abort finds the
    /// task still queued, so its wake-up has no effect and must be repeated.
    #[inline]
    pub fn may_have_missed_abort(&self) -> bool {
        self.changes.load(Ordering::Relaxed) != self.changes_seen.get()
    }

    #[inline(always)]
    pub fn begin(&self, task: &Metadata, cancel: bool) {
        self.id.set(task.identity.id);
        self.location.set(task.identity.location);
        self.queued_at.set(task.queued_at());
        let mut flags = PollFlags::POLLING;
        flags.set(PollFlags::CANCEL, cancel || task.is_aborted());
        self.flags.set(flags);
        if let Some(name) = &task.identity.name {
            self.set_name(name);
        }
        if let Some(guest) = task.guest.get() {
            self.set_guest(guest);
        }
    }

    #[cold]
    fn set_name(&self, name: &Name) {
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

    pub fn identity(&self) -> CompactIdentity {
        let name = self.name.borrow().clone();
        let (id, location) = (self.id.get(), self.location.get());
        CompactIdentity { id, location, name }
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
            let (identity, changes) = (self.identity().expand(), Arc::clone(&self.changes));
            let guest = Arc::new(Guest::new(identity, self.queued_at.get(), changes));
            self.set_guest(&guest);
            self.set(PollFlags::NEW_GUEST);
            guest
        })
    }

    /// Gives the task, which is suspending, a guest that can wake it.
    #[cold]
    pub fn keep_guest(&self, waker: &Waker) {
        let guest = self.make_guest();
        if self.has(PollFlags::NEW_GUEST) {
            guest.set_waker(Some(waker.clone()));
            // The task's metadata, where the guest must go, can be reached only as the task is queued.
            waker.wake_by_ref();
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
                task.name = self.identity().expand().name.as_deref(),
                task.priority = self.queued_at.get(),
            },
            "{}",
            if self.has(PollFlags::CANCEL) { "cancel" } else { "poll" },
        );
    }
}
