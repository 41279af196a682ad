//! The pool task that a worker is polling.
//!
//! async-task does not let a future read its own task's metadata, so it is copied here first.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::job::{Label, Meta, Name};
use crate::key::Id;
use crate::raw::Standing;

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
        /// Its priority is `shared_priority`.
        const SHARED = 1 << 4;
    }
}

pub(super) struct Current {
    notes: Cell<Notes>,
    id: Cell<Id>,
    location: Cell<&'static Location<'static>>,
    name: RefCell<Option<Name>>,
    queued_at: Cell<u8>,
    /// Made by the task's first call of `current`, and held by each value that those give out.
    shared_priority: RefCell<Option<Arc<AtomicU8>>>,
    /// The pool's count of aborts before `CANCEL` was decided. An abort just after that finds the
    /// task still queued, so its wake-up is lost, and only the count tells of it.
    pub aborts_seen: Cell<usize>,
}

impl Current {
    pub fn new() -> Self {
        Self {
            notes: Cell::default(),
            id: Cell::new(Id::next()),
            location: Cell::new(Location::caller()),
            name: RefCell::default(),
            queued_at: Cell::new(Standing::default().priority),
            shared_priority: RefCell::default(),
            aborts_seen: Cell::new(0),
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
    }

    #[cold]
    fn set_name(&self, name: &Name) {
        self.name.replace(Some(name.clone()));
        self.note(Notes::NAMED);
    }

    #[inline(always)]
    pub fn end(&self) {
        if self.notes.take().intersects(Notes::NAMED | Notes::SHARED) {
            self.clear();
        }
    }

    #[cold]
    fn clear(&self) {
        self.name.take();
        self.shared_priority.take();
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
        if self.has(Notes::SHARED) {
            self.share_priority(None).load(Relaxed)
        } else if self.has(Notes::POLLING) {
            self.queued_at.get()
        } else {
            Standing::default().priority
        }
    }

    /// How its priority now compares with the one that it was queued at.
    pub fn priority_change(&self) -> std::cmp::Ordering {
        self.priority().cmp(&self.queued_at.get())
    }

    /// Its priority, where other threads can change it: in `earlier`, if an earlier poll made that.
    #[cold]
    pub fn share_priority(&self, earlier: Option<Arc<AtomicU8>>) -> Arc<AtomicU8> {
        self.note(Notes::SHARED);
        let make = || earlier.unwrap_or_else(|| Arc::new(self.queued_at.get().into()));
        Arc::clone(self.shared_priority.borrow_mut().get_or_insert_with(make))
    }
}
