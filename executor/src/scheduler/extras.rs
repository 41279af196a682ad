//! What few tasks have, kept beside the slab so that the rest stay small.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Core;
use super::wake::Wakeup;
use crate::flags::Flags;
use crate::join_error::{JoinError, Origin};
use crate::key::Slot;
use crate::raw::TaskRef;
use crate::table::Place;

/// Gathers the results of many tasks, each known by a place.
pub(crate) trait Collector {
    fn finished(&self, place: Place);
}

/// Who is told when a task finishes.
pub(crate) enum Watcher {
    /// A task of the same executor.
    Joiner(Slot),
    Waker(Wakeup),
    Collector(Rc<dyn Collector>, Place),
}

/// Lasts until the task has finished and its handle is gone.
#[derive(Default)]
pub(super) struct Extras {
    pub watcher: Option<Watcher>,
    pub name: Option<Arc<str>>,
    /// Shared with abort handles, which may be on any thread.
    pub finished: Option<Arc<AtomicBool>>,
}

impl Core {
    /// Acts on the task's extras, which it is given if it has none.
    fn with_extras<R>(&self, task: &TaskRef, act: impl FnOnce(&mut Extras) -> R) -> R {
        let mut table = self.extras.borrow_mut();
        if !task.flags.any(Flags::EXTRAS) {
            let joiner = task.link.get();
            task.link.set(table.insert(Extras::default()).0);
            task.flags.insert(Flags::EXTRAS);
            if joiner != 0 {
                table[Place(task.link.get())].watcher = Some(Watcher::Joiner(Slot(joiner)));
            }
        }
        act(&mut table[Place(task.link.get())])
    }

    pub(super) fn remove_extras(&self, task: &TaskRef) {
        task.flags.remove(Flags::EXTRAS);
        let extras = self.extras.borrow_mut().remove(Place(task.link.take()));
        drop(extras);
    }

    /// Replaces the watcher of an unfinished task.
    pub fn watch(&self, task: &TaskRef, watcher: Option<Watcher>) {
        if watcher.is_none() && !task.flags.any(Flags::EXTRAS) {
            return task.link.set(0);
        }
        let replaced = self.with_extras(task, |extras| {
            std::mem::replace(&mut extras.watcher, watcher)
        });
        drop(replaced);
    }

    pub(super) fn announce_finish(&self, task: &TaskRef) {
        let watcher = self.with_extras(task, |extras| {
            if let Some(finished) = extras.finished.take() {
                finished.store(true, Ordering::Release);
            }
            extras.watcher.take()
        });
        let origin = || self.origin(task);
        self.guard_foreign(origin, || match watcher {
            None => {}
            Some(Watcher::Joiner(slot)) => self.wake_slot(slot),
            Some(Watcher::Waker(wakeup)) => wakeup.wake(),
            Some(Watcher::Collector(collector, place)) => collector.finished(place),
        });
    }

    /// Runs a foreign waker. Its panic must not unwind through the scheduler, nor be lost.
    fn guard_foreign(&self, origin: impl FnOnce() -> Origin, act: impl FnOnce()) {
        if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act)) {
            self.report_unobserved(JoinError::new(origin(), Some(panic)));
        }
    }

    pub fn set_name(&self, task: &TaskRef, name: Arc<str>) {
        self.with_extras(task, |extras| extras.name = Some(name));
    }

    pub fn origin(&self, task: &TaskRef) -> Origin {
        let has_extras = task.flags.any(Flags::EXTRAS);
        Origin {
            id: task.id,
            name: has_extras
                .then(|| self.with_extras(task, |extras| extras.name.clone()))
                .flatten(),
            location: task.location,
        }
    }

    /// A flag that any thread can read, and that is set once the task has finished.
    pub fn finished_flag(&self, task: &TaskRef) -> Arc<AtomicBool> {
        if task.flags.any(Flags::DONE) {
            return Arc::new(AtomicBool::new(true));
        }
        self.with_extras(task, |extras| {
            Arc::clone(extras.finished.get_or_insert_default())
        })
    }
}
