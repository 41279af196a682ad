//! What the scheduler knows of who waits for what.

use super::{Core, Watcher, turn, wait_nodes};
use crate::dump::{Dump, State, TaskInfo, Wait};
use crate::flags::Flags;
use crate::key::{Id, Key, Slot};
use crate::raw::TaskRef;
use crate::table::Place;

impl Core {
    /// Every unfinished task, in the order of their ids.
    pub fn dump(&self) -> Dump {
        let mut tasks: Vec<TaskRef> = self
            .storage
            .tasks()
            .filter(|task| !task.flags.any(Flags::DONE))
            .collect();
        tasks.sort_unstable_by_key(|task| task.id);
        let mut infos: Vec<TaskInfo> = tasks.iter().map(|task| self.describe(task)).collect();

        let mut add = |waiter: Option<TaskRef>, wait: Wait| {
            let index = waiter
                .and_then(|waiter| tasks.binary_search_by_key(&waiter.id, |task| task.id).ok());
            if let Some(info) = index
                .map(|index| &mut infos[index])
                .filter(|info| info.state == State::Waiting)
            {
                info.waits.push(wait);
            }
        };
        for task in &tasks {
            add(self.joiner_of(task), Wait::Task(task.id));
        }
        for (key, wait) in self.queue_waits() {
            add(self.find(key), wait);
        }
        for source in self.sources.iter() {
            source.describe(&mut |key, wait| add(self.find(key), wait));
        }
        for task in tasks
            .iter()
            .filter(|task| task.flags.any(Flags::WAKER_KEPT))
        {
            add(Some(task.clone()), Wait::Foreign);
        }
        Dump::new(infos)
    }

    fn describe(&self, task: &TaskRef) -> TaskInfo {
        TaskInfo {
            id: task.id,
            name: self.origin(task).name,
            location: task.location,
            is_main: task.flags.any(Flags::ROOT),
            lane: task.lane().0,
            priority: task.priority(),
            state: if self.key_of(task) == turn::key() {
                State::Running
            } else if !task.flags.any(Flags::STARTED) {
                State::NotStarted
            } else if task.flags.any(Flags::QUEUED | Flags::BEHIND) {
                State::Ready
            } else {
                State::Waiting
            },
            waits: Vec::new(),
        }
    }

    /// The task that `task` will wake when it finishes.
    fn joiner_of(&self, task: &TaskRef) -> Option<TaskRef> {
        if !task.flags.any(Flags::EXTRAS) {
            return self
                .storage
                .find(Slot(task.link.get()))
                .filter(|_| !task.flags.any(Flags::DETACHED));
        }
        match self.extras.borrow()[Place(task.link.get())]
            .watcher
            .as_ref()?
        {
            Watcher::Joiner(slot) => self.storage.find(*slot),
            Watcher::Waker(wakeup) => self.find(wakeup.key()?),
            Watcher::Collector(collector, _) => self.find(collector.waiter()?),
        }
    }

    fn queue_waits(&self) -> Vec<(Key, Wait)> {
        let waiting = wait_nodes::waiting();
        let holders: std::collections::HashMap<u64, Id> = waiting
            .iter()
            .filter_map(|node| {
                let holder = self
                    .find(node.holder.get())
                    .filter(|task| !task.flags.any(Flags::DONE))?;
                Some((node.queue.get().0, holder.id))
            })
            .collect();
        let waits = waiting.iter().filter_map(|node| {
            let (label, number) = (node.label.get(), node.queue.get().0);
            let holder = holders.get(&number).copied();
            Some((
                node.key()?,
                Wait::Queue {
                    label,
                    number,
                    holder,
                },
            ))
        });
        waits.collect()
    }
}
