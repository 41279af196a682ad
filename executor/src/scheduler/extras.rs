//! What few tasks have, kept beside the slab so that the rest stay small.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Core;
use super::wake::Wakeup;
use crate::flags::Flags;
use crate::join_error::{JoinError, Origin};
use crate::key::{Key, Slot};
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
    /// A task of the same executor.
    Joiner(Slot),
    Waker(Wakeup),
    Collector(Rc<dyn Collector>, Place),
}

/// Lasts until the task has finished; with a name, until its handle is gone too.
#[derive(Default)]
pub(super) struct Extras {
    pub watcher: Option<Watcher>,
    pub name: Option<Arc<str>>,
    /// Shared with abort handles, which may be on any thread.
    pub finished: Option<(Rc<FlagWord>, u8)>,
}

/// The finished flags of 64 tasks, so that one allocation serves them all. Only the executor's
/// thread writes it, and the `Rc` around it spares that thread the atomic count.
#[derive(Default)]
pub(super) struct FlagWord(pub Arc<AtomicU64>);

/// Tells any thread whether a task has finished.
#[derive(Clone, Debug)]
pub(crate) struct FinishedFlag(Option<Arc<AtomicU64>>, u8);

impl FinishedFlag {
    pub fn is_set(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|word| word.load(Ordering::Acquire) >> self.1 & 1 != 0)
    }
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
                table[Place(task.link.get())].watcher = Some(Watcher::Joiner(Slot(joiner)));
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
            if let Some((word, bit)) = extras.finished.take() {
                word.0
                    .store(word.0.load(Ordering::Relaxed) | 1 << bit, Ordering::Release);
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
            Watcher::Joiner(slot) => self.wake_slot(slot),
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
            return FinishedFlag(None, 0);
        }
        let (flag, _replaced) = self.with_extras(task, |extras| {
            let (word, bit) = extras.finished.get_or_insert_with(|| self.unused_flag());
            let replaced = watcher.and_then(|watcher| extras.watcher.replace(watcher));
            (FinishedFlag(Some(Arc::clone(&word.0)), *bit), replaced)
        });
        flag
    }

    /// Whether another thread might abort an unfinished task. It errs towards yes.
    pub(super) fn has_abort_handles(&self) -> bool {
        let is_shared = |extras: &Extras| {
            extras
                .finished
                .as_ref()
                .is_some_and(|(word, _)| Arc::strong_count(&word.0) > 1)
        };
        let shared = self
            .extras
            .borrow()
            .iter()
            .any(|(_, extras)| is_shared(extras));
        // Pairs with the drop of a handle, so that an abort posted before that is seen.
        std::sync::atomic::fence(Ordering::Acquire);
        shared
    }

    fn unused_flag(&self) -> (Rc<FlagWord>, u8) {
        let (word, bit) = self.next_flag.take().unwrap_or_default();
        self.next_flag
            .set((bit < 63).then(|| (Rc::clone(&word), bit + 1)));
        (word, bit)
    }
}
