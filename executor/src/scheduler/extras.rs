//! What few tasks have, kept beside the slab so that the rest stay small.

use std::rc::Rc;
use std::sync::Arc;

use super::Core;
use super::finished_flag::{FinishedFlag, FlagOwner};
use super::wake::Wakeup;
use crate::flags::Flags;
use crate::join_error::{JoinError, Origin};
use crate::key::{Id, Key, Slot};
use crate::raw::TaskRef;
use crate::table::Place;

/// Gathers the results of many tasks, each known by a place.
pub(crate) trait Collector {
    fn finished(&self, place: Place);

    /// The task that waits for the next result, if one does.
    fn waiter(&self) -> Option<Key> {
        None
    }
}

/// Who is told when a task finishes.
pub(crate) enum Watcher {
    /// The task of the same executor that is in this slot, unless its id is above this one.
    Joiner(Slot, Id),
    Waker(Wakeup),
    Collector(Rc<dyn Collector>, Place),
}

/// Lasts until the task has finished; with a name, until its handle is gone too.
#[derive(Default)]
pub(super) struct Extras {
    pub watcher: Option<Watcher>,
    pub name: Option<Arc<str>>,
    /// Shared with abort handles, which may be on any thread.
    pub finished: Option<FlagOwner>,
}

impl Core {
    /// Acts on the task's extras, which it is given if it has none.
    #[inline]
    fn with_extras<R>(&self, task: &TaskRef, act: impl FnOnce(&mut Extras) -> R) -> R {
        let mut table = self.extras.borrow_mut();
        if !task.flags.any(Flags::EXTRAS) {
            let joiner = task.link.get();
            task.link.set(table.insert(Extras::default()).0);
            task.flags.insert(Flags::EXTRAS);
            if joiner != 0 {
                table[Place(task.link.get())].watcher =
                    Some(Watcher::Joiner(Slot(joiner), task.id));
            }
        }
        act(&mut table[Place(task.link.get())])
    }

    /// Frees the task's extras, if it has any.
    #[inline]
    pub(super) fn remove_extras(&self, task: &TaskRef) {
        if !task.flags.any(Flags::EXTRAS) {
            return;
        }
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
        let (watcher, is_named) = self.with_extras(task, |extras| {
            if let Some(flag) = extras.finished.take() {
                flag.set();
            }
            (extras.watcher.take(), extras.name.is_some())
        });
        if !is_named {
            self.remove_extras(task);
        }
        let Some(watcher) = watcher else {
            return;
        };
        let origin = || self.origin(task);
        self.guard_foreign(origin, || match watcher {
            Watcher::Joiner(slot, _) => self.wake_slot(slot),
            Watcher::Waker(wakeup) => wakeup.wake(),
            Watcher::Collector(collector, place) => collector.finished(place),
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

    /// The task's finished flag. Also replaces its watcher, if one is given.
    #[inline]
    pub fn finished_flag(&self, task: &TaskRef, watcher: Option<Watcher>) -> FinishedFlag {
        if task.flags.any(Flags::DONE) {
            return FinishedFlag::SET;
        }
        let (flag, _replaced) = self.with_extras(task, |extras| {
            let flag = match &extras.finished {
                Some(owner) => owner.share(),
                None => {
                    let (owner, flag) = self.flags.allocate(self.address);
                    extras.finished = Some(owner);
                    flag
                }
            };
            let replaced = watcher.and_then(|watcher| extras.watcher.replace(watcher));
            (flag, replaced)
        });
        flag
    }

    /// Whether an unfinished task has an `AbortHandle`, which any thread might use.
    pub(super) fn has_abort_handles(&self) -> bool {
        let extras = self.extras.borrow();
        let mut flags = extras
            .iter()
            .filter_map(|(_, extras)| extras.finished.as_ref());
        flags.any(FlagOwner::is_shared)
    }
}
