//! The pool task that a worker is polling.
//!
//! async-task does not let a future read its own task's metadata, so it is copied here first.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::job::{Label, Meta, Name};
use crate::key::Id;
use crate::raw::Standing;
use crate::task::guest::Guest;

bitflags::bitflags! {
    /// Empty between polls.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Notes: u8 {
        const POLLING = 1;
        /// The task is to be cancelled instead.
        const CANCEL = 1 << 1;
        /// It has just suspended for the first time.
        const FIRST_POLL = 1 << 2;
        const NAMED = 1 << 3;
        /// `Current::guest` is this task's.
        const GUEST = 1 << 4;
        /// That was made in this poll, so the task's metadata does not have it yet.
        const NEW_GUEST = 1 << 5;
    }
}

pub(super) struct Current {
    notes: Cell<Notes>,
    id: Cell<Id>,
    location: Cell<&'static Location<'static>>,
    name: RefCell<Option<Name>>,
    queued_at: Cell<u8>,
    /// This stays after the poll, with the task's id, for the handlers that run between polls.
    guest: RefCell<Option<(Id, Arc<Guest>)>>,
}

impl Current {
    pub fn new() -> Self {
        Self {
            notes: Cell::default(),
            id: Cell::new(Id::next()),
            location: Cell::new(Location::caller()),
            name: RefCell::default(),
            queued_at: Cell::new(Standing::default().priority),
            guest: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn begin(&self, task: &Meta, cancel: bool) {
        self.id.set(task.label.id);
        self.location.set(task.label.location);
        self.queued_at.set(task.priority());
        let mut notes = Notes::POLLING;
        notes.set(Notes::CANCEL, cancel || task.is_aborted());
        self.notes.set(notes);
        if let Some(name) = &task.label.name {
            self.set_name(name);
        }
        if let Some(guest) = task.guest.get() {
            self.set_guest(guest);
        }
    }

    #[cold]
    fn set_guest(&self, guest: &Arc<Guest>) {
        self.guest.replace(Some((self.id.get(), Arc::clone(guest))));
        self.note(Notes::GUEST);
    }

    #[cold]
    fn set_name(&self, name: &Name) {
        self.name.replace(Some(name.clone()));
        self.note(Notes::NAMED);
    }

    #[inline(always)]
    pub fn end(&self) {
        if self.notes.take().contains(Notes::NAMED) {
            self.clear();
        }
    }

    #[cold]
    fn clear(&self) {
        self.name.take();
    }

    #[inline(always)]
    pub fn has(&self, notes: Notes) -> bool {
        self.notes.get().intersects(notes)
    }

    #[inline]
    pub fn note(&self, note: Notes) {
        self.notes.update(|notes| notes | note);
    }

    pub fn label(&self) -> Label {
        Label {
            id: self.id.get(),
            name: self.name.borrow().clone(),
            location: self.location.get(),
        }
    }

    /// What a task spawned now inherits.
    #[inline]
    pub fn priority(&self) -> u8 {
        if self.has(Notes::GUEST)
            && let Some(guest) = self.guest()
        {
            guest.priority()
        } else if self.has(Notes::POLLING) {
            self.queued_at.get()
        } else {
            Standing::default().priority
        }
    }

    /// Whether its priority has fallen below the one that it was queued at.
    pub fn is_demoted(&self) -> bool {
        self.priority() < self.queued_at.get()
    }

    /// The `Guest` of the task that is being polled or was polled last, if it has one.
    #[cold]
    pub fn guest(&self) -> Option<Arc<Guest>> {
        let guest = self.guest.borrow();
        let (_, guest) = guest.as_ref().filter(|(id, _)| *id == self.id.get())?;
        Some(Arc::clone(guest))
    }

    /// As [`guest`](Self::guest), for a task that is being polled, which gets one if it has none.
    #[cold]
    pub fn make_guest(&self, changes: &Arc<AtomicUsize>) -> Arc<Guest> {
        self.guest().unwrap_or_else(|| {
            let guest = Guest::new(self.label().origin(), self.priority(), Arc::clone(changes));
            let guest = Arc::new(guest);
            self.set_guest(&guest);
            self.note(Notes::NEW_GUEST);
            guest
        })
    }

    /// Leaves no task as the one that was polled last.
    pub fn forget_guest(&self) {
        self.guest.take();
    }
}
