//! What few tasks have, kept beside the slab so that the rest stay small.

mod finished_flag;

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::Core;
use crate::base::{Flags, Id, Identity, Key, Slot, Table, TableIndex};
use crate::raw::TaskRef;
use crate::wait::Wakeup;
pub(crate) use finished_flag::FinishedFlag;
use finished_flag::{FlagAllocator, FlagOwner};

/// Gathers the results of many tasks, each known by an index.
pub(crate) trait Collector {
    fn finished(&self, index: TableIndex);

    /// The task that waits for the next result, if one does.
    fn waiter(&self) -> Option<Key> {
        None
    }

    /// Whether another thread could abort this task through the collector.
    fn may_abort_remotely(&self, _: TableIndex) -> bool {
        false
    }
}

/// Who is told when a task finishes.
pub(crate) enum Joiner {
    /// The task of the same executor that is in this slot, unless its id is above this one.
    Task(Slot, Id),
    Waker(Wakeup),
    Collector(Rc<dyn Collector>, TableIndex),
}

/// An entry lasts until its task has finished or, if it has a name, until the handle is gone too.
#[derive(Default)]
struct Entry {
    joiner: Option<Joiner>,
    name: Option<Arc<str>>,
    rank: i64,
    finished: Option<FlagOwner>,
}

#[derive(Default)]
pub(crate) struct Extras {
    entries: RefCell<Table<Entry>>,
    flags: FlagAllocator,
}

impl Extras {
    /// Acts on the task's entry, which it is given if it has none.
    #[inline(always)]
    fn with_entry<R>(&self, task: &TaskRef, act: impl FnOnce(&mut Entry) -> R) -> R {
        let mut entries = self.entries.borrow_mut();
        if !task.flags.any(Flags::EXTRAS) {
            let joiner = task.link.replace(entries.insert(Entry::default()).0);
            task.flags.insert(Flags::EXTRAS);
            if joiner != 0 {
                entries[TableIndex(task.link.get())].joiner =
                    Some(Joiner::Task(Slot(joiner), task.id));
            }
        }
        act(&mut entries[TableIndex(task.link.get())])
    }

    /// Frees the task's entry, if it has one.
    #[inline]
    pub(super) fn remove(&self, task: &TaskRef) {
        if task.flags.any(Flags::EXTRAS) {
            task.flags.remove(Flags::EXTRAS);
            let _entry = self
                .entries
                .borrow_mut()
                .remove(TableIndex(task.link.take()));
        }
    }

    /// Replaces the joiner of an unfinished task.
    #[inline(always)]
    pub fn set_joiner(&self, task: &TaskRef, joiner: Option<Joiner>) {
        if joiner.is_none() && !task.flags.any(Flags::EXTRAS) {
            return task.link.set(0);
        }
        let _replaced = self.with_entry(task, |entry| mem::replace(&mut entry.joiner, joiner));
    }

    /// The key of the task that the unfinished `task` will wake when it finishes.
    pub(super) fn joiner_key(&self, core: &Core, task: &TaskRef) -> Option<Key> {
        let in_slot = |slot: Slot, newest: Id| {
            let joiner = core.storage.find(slot)?;
            (joiner.id <= newest).then(|| core.key_of(&joiner))
        };
        if task.flags.any(Flags::DONE | Flags::DETACHED) {
            return None;
        }
        if !task.flags.any(Flags::EXTRAS) {
            return in_slot(Slot(task.link.get()), task.id);
        }
        self.with_entry(task, |entry| match entry.joiner.as_ref()? {
            Joiner::Task(slot, newest) => in_slot(*slot, *newest),
            Joiner::Waker(wakeup) => wakeup.key(),
            Joiner::Collector(collector, _) => collector.waiter(),
        })
    }

    /// Tells the task's abort handles that it has finished, and returns its joiner. It has an entry.
    #[inline]
    pub(super) fn finish(&self, task: &TaskRef) -> Option<Joiner> {
        let (mut entries, index) = (self.entries.borrow_mut(), TableIndex(task.link.get()));
        let entry = &mut entries[index];
        if let Some(flag) = entry.finished.take() {
            flag.set();
        }
        let joiner = entry.joiner.take();
        if entry.name.is_none() {
            // The entry owns nothing now, and forgetting it spares a copy and a call.
            mem::forget(entries.remove(index));
            task.flags.remove(Flags::EXTRAS);
            task.link.set(0);
        }
        joiner
    }

    pub fn set_name(&self, task: &TaskRef, name: Arc<str>) {
        self.with_entry(task, |entry| entry.name = Some(name));
    }

    #[inline]
    pub fn rank(&self, task: &TaskRef) -> i64 {
        #[inline(never)]
        fn look_up(extras: &Extras, task: &TaskRef) -> i64 {
            extras.entries.borrow()[TableIndex(task.link.get())].rank
        }
        if task.flags.any(Flags::EXTRAS) {
            look_up(self, task)
        } else {
            0
        }
    }

    pub(super) fn set_rank(&self, task: &TaskRef, rank: i64) {
        self.with_entry(task, |entry| entry.rank = rank);
    }

    pub fn identity(&self, task: &TaskRef) -> Identity {
        let name = || self.with_entry(task, |entry| entry.name.clone());
        Identity {
            id: task.id,
            name: task.flags.any(Flags::EXTRAS).then(name).flatten(),
            location: task.location,
        }
    }

    /// The task's finished flag. This also replaces its joiner, if one is given.
    #[inline]
    pub fn finished_flag(
        &self,
        core: &Core,
        task: &TaskRef,
        joiner: Option<Joiner>,
    ) -> FinishedFlag {
        if task.flags.any(Flags::DONE) {
            return FinishedFlag::SET;
        }
        let (flag, _replaced) = self.with_entry(task, |entry| {
            let flag = entry
                .finished
                .as_ref()
                .map(FlagOwner::share)
                .unwrap_or_else(|| {
                    let (owner, flag) = self.flags.allocate(core.address);
                    entry.finished = Some(owner);
                    flag
                });
            (flag, joiner.and_then(|joiner| entry.joiner.replace(joiner)))
        });
        flag
    }

    /// Whether an unfinished task has a handle with which any thread might abort it.
    pub(super) fn has_abort_handles(&self) -> bool {
        self.entries.borrow().iter().any(|(_, entry)| {
            entry.finished.as_ref().is_some_and(FlagOwner::is_shared)
                || matches!(&entry.joiner, Some(Joiner::Collector(it, at)) if it.may_abort_remotely(*at))
        })
    }

    pub(super) fn trim(&self, capacity: usize) {
        self.entries.borrow_mut().trim(capacity);
    }
}
