//! What the scheduler knows of who waits for what.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::{Rc, Weak};

use super::wait_nodes::{self, Node, QueueId};
use super::{Core, Watcher, turn};
use crate::dump::{Dump, FullLane, State, TaskInfo, Wait};
use crate::flags::Flags;
use crate::key::{Id, Key, Slot};
use crate::raw::TaskRef;
use crate::table::Place;

thread_local! {
    /// This thread's executors that have had tasks, as a task of one may join a task of another.
    static EXECUTORS: RefCell<BTreeMap<usize, Weak<Core>>> = const { RefCell::new(BTreeMap::new()) };
}

/// A dump in the making: the unfinished tasks in the order of their ids, and what is known of each.
struct Draft<'a> {
    core: &'a Core,
    tasks: Vec<TaskRef>,
    infos: Vec<TaskInfo>,
}

impl Core {
    pub(super) fn show_to_dumps(&self) {
        let (index, core) = (self.address.id.index(), self.this.clone());
        _ = EXECUTORS.try_with(|all| all.borrow_mut().insert(index, core));
    }

    pub(super) fn hide_from_dumps(&self) {
        if self.peak_live.get() != 0 {
            _ = EXECUTORS.try_with(|all| all.borrow_mut().remove(&self.address.id.index()));
        }
    }

    /// Every unfinished task, in the order of their ids.
    pub fn dump(&self) -> Dump {
        let is_finished = |task: &TaskRef| task.flags.any(Flags::DONE);
        let (finished, mut tasks): (Vec<_>, Vec<_>) = self.storage.tasks().partition(is_finished);
        tasks.sort_unstable_by_key(|task| task.id);
        let mut draft = Draft {
            core: self,
            infos: tasks.iter().map(|task| self.describe(task)).collect(),
            tasks,
        };
        for key in self.address.mailbox.pending_wakes() {
            draft.mark_ready(key);
        }
        draft.add_joins();
        draft.add_queue_waits();
        for source in self.sources.iter() {
            source.describe(&mut |key, wait| draft.add(key, wait));
        }
        for (task, info) in draft.tasks.iter().zip(&mut draft.infos) {
            if task.flags.any(Flags::WAKER_KEPT) && info.state == State::Waiting {
                info.waits.push(Wait::Foreign);
            }
        }
        // Again, as another thread may have ended a wait while the waits were being read.
        for key in self.address.mailbox.pending_wakes() {
            draft.mark_ready(key);
        }
        let full_lanes = draft.full_lanes();
        let unread = finished.iter().filter_map(unread_failure).collect();
        Dump::new(draft.infos, full_lanes, unread)
    }

    fn describe(&self, task: &TaskRef) -> TaskInfo {
        let is_in_poll =
            self.key_of(task) == turn::key() || !task.flags.any(Flags::ROOT) && !task.has_future();
        TaskInfo {
            id: task.id,
            name: self.origin(task).name,
            location: task.location,
            is_main: task.flags.any(Flags::ROOT),
            lane: task.lane().0,
            priority: task.priority(),
            state: if is_in_poll {
                State::Running
            } else if !task.flags.any(Flags::STARTED) {
                State::NotStarted
            } else if task
                .flags
                .any(Flags::QUEUED | Flags::BEHIND | Flags::ABORTED)
            {
                State::Ready
            } else {
                State::Waiting
            },
            waits: Vec::new(),
        }
    }

    /// The key of the task that `task` will wake when it finishes.
    fn joiner_of(&self, task: &TaskRef) -> Option<Key> {
        let in_slot = |slot: Slot, newest: Id| {
            let joiner = self.storage.find(slot)?;
            (joiner.id <= newest).then(|| self.key_of(&joiner))
        };
        if task.flags.any(Flags::DONE | Flags::DETACHED) {
            return None;
        }
        if !task.flags.any(Flags::EXTRAS) {
            return in_slot(Slot(task.link.get()), task.id);
        }
        let extras = self.extras.borrow();
        match extras[Place(task.link.get())].watcher.as_ref()? {
            Watcher::Joiner(slot, newest) => in_slot(*slot, *newest),
            Watcher::Waker(wakeup) => wakeup.key(),
            Watcher::Collector(collector, _) => collector.waiter(),
        }
    }
}

/// The message of a failure that waits in the handle of the finished `task`.
fn unread_failure(task: &TaskRef) -> Option<String> {
    let error = task.take_failure()?;
    let message = error.must_be_read().then(|| error.to_string());
    task.put_failure(error);
    message
}

impl Draft<'_> {
    fn index_of(&self, id: Id) -> Option<usize> {
        self.infos.binary_search_by_key(&id, |info| info.id).ok()
    }

    fn waiting(&mut self, task: Option<TaskRef>) -> Option<&mut TaskInfo> {
        let index = self.index_of(task?.id)?;
        Some(&mut self.infos[index]).filter(|info| info.state == State::Waiting)
    }

    fn add(&mut self, waiter: Key, wait: Wait) {
        if let Some(info) = self.waiting(self.core.find(waiter)) {
            info.waits.push(wait);
        }
    }

    fn mark_ready(&mut self, woken: Key) {
        if let Some(info) = self.waiting(self.core.find(woken)) {
            (info.state, info.waits) = (State::Ready, Vec::new());
        }
    }

    fn add_joins(&mut self) {
        let join = |core: &Core, task: &TaskRef| Some((core.joiner_of(task)?, task.id));
        let own = self.tasks.iter().filter_map(|task| join(self.core, task));
        let mut joins: Vec<(Key, Id)> = own.collect();
        let all =
            EXECUTORS.try_with(|all| all.borrow().values().filter_map(Weak::upgrade).collect());
        let all: Vec<Rc<Core>> = all.unwrap_or_default();
        for other in all.iter().filter(|core| !std::ptr::eq(&***core, self.core)) {
            joins.extend(other.storage.tasks().filter_map(|task| join(other, &task)));
        }
        for (joiner, task) in joins {
            self.add(joiner, Wait::Task(task));
        }
    }

    fn add_queue_waits(&mut self) {
        let waiting = wait_nodes::waiting();
        if waiting.is_empty() {
            return;
        }
        let granted = wait_nodes::granted();
        let granted = granted.iter().filter_map(|node| self.unclaimed_grant(node));
        let held = waiting.iter().filter_map(|node| {
            let holder = node
                .holder
                .get()
                .filter(|&id| self.index_of(id).is_some())?;
            Some((node.queue.get(), queue_wait(node, Some(holder))))
        });
        let known: HashMap<QueueId, Wait> = granted.chain(held).collect();
        for node in &waiting {
            if let Some(key) = node.key() {
                let wait = known.get(&node.queue.get()).copied();
                self.add(key, wait.unwrap_or(queue_wait(node, None)));
            }
        }
    }

    /// The wait of those behind `node`, unless its task is about to take what it was granted.
    fn unclaimed_grant(&self, node: &Node) -> Option<(QueueId, Wait)> {
        let task = match node.task.get() {
            Key::NONE => node.poller.get(),
            key => self.core.find(key).map(|task| task.id),
        };
        let info = task
            .and_then(|id| self.index_of(id))
            .map(|index| &self.infos[index]);
        let wait = Wait::Granted {
            label: node.label.get(),
            number: node.queue.get().0,
            task: info.map(|info| info.id),
            is_exclusive: node.holder.get().is_some(),
        };
        let is_unclaimed = info.is_none_or(|info| info.state == State::Waiting);
        is_unclaimed.then_some((node.queue.get(), wait))
    }

    /// Also marks the tasks that those lanes hold back.
    fn full_lanes(&mut self) -> Vec<FullLane> {
        let mut full: BTreeMap<u16, FullLane> = BTreeMap::new();
        for (task, info) in self.tasks.iter().zip(&mut self.infos) {
            let lanes = self.core.lanes.borrow();
            let gate = lanes[task.lane().index()].gate.get();
            let Some(gate) = gate.filter(|gate| !gate.is_open()) else {
                continue;
            };
            let lane = full.entry(info.lane).or_insert_with(|| FullLane {
                number: info.lane,
                limit: gate.limit(),
                in_flight: Vec::new(),
                held_back: 0,
            });
            if gate.is_in_flight(task) {
                lane.in_flight.push(task.id);
            } else if !task.flags.any(Flags::ADMITTED | Flags::ABORTED) {
                lane.held_back += 1;
                info.waits.push(Wait::FullLane);
            }
        }
        full.into_values()
            .filter(|lane| lane.held_back != 0)
            .collect()
    }
}

fn queue_wait(node: &Node, holder: Option<Id>) -> Wait {
    Wait::Queue {
        label: node.label.get(),
        number: node.queue.get().0,
        holder,
    }
}

impl Core {
    /// The wait queues that sockets and the host wake, and not tasks.
    pub fn external_queues(&self) -> HashSet<QueueId> {
        let queues = self.sources.iter().flat_map(|source| source.queues());
        queues.chain([self.tick_waiters.id()]).collect()
    }
}
