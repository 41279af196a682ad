//! A lane's `max_in_flight`: no task starts while too many are in flight.
//!
//! A task is in flight from its start to its end, except while it has unfinished children in the
//! lane. Started tasks must get past those that are held back, so they have a queue of their own,
//! and the lane's policy orders only the tasks that have not started.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use crate::base::{Flags, Id};
use crate::policy::Reason;
use crate::raw::{TaskQueue, TaskRef};

pub(in crate::scheduler) struct InFlightLimit {
    limit: NonZeroUsize,
    /// How many unfinished tasks have been let through.
    admitted: Cell<usize>,
    /// How many unfinished children each of those has, if it has any.
    children: RefCell<BTreeMap<Id, usize>>,
    /// The parent of each unfinished task that has one in the lane.
    parents: RefCell<BTreeMap<Id, Id>>,
    /// The started tasks that are ready.
    resumed: TaskQueue,
    /// Whether the next task is a new one, if there is room. This keeps new tasks from starving.
    start_is_due: Cell<bool>,
}

impl InFlightLimit {
    pub fn new(limit: NonZeroUsize) -> Self {
        Self {
            limit,
            admitted: Cell::new(0),
            children: RefCell::default(),
            parents: RefCell::default(),
            resumed: TaskQueue::default(),
            start_is_due: Cell::new(false),
        }
    }

    pub fn limit(&self) -> usize {
        self.limit.get()
    }

    pub fn has_room(&self) -> bool {
        self.admitted.get() - self.children.borrow().len() < self.limit.get()
    }

    pub fn is_in_flight(&self, task: &TaskRef) -> bool {
        task.flags.any(Flags::ADMITTED) && !self.children.borrow().contains_key(&task.id)
    }

    pub fn resumed(&self) -> &TaskQueue {
        &self.resumed
    }

    /// Queues a task that has started. One that yields lets a new one go first.
    pub fn resume(&self, task: TaskRef, reason: Reason) {
        task.flags.insert(Flags::QUEUED);
        self.resumed.push_back(task);
        self.start_is_due
            .update(|due| due || reason == Reason::Yielded);
    }

    pub fn favour_new_task(&self) {
        self.start_is_due.set(true);
    }

    /// The lane's next task. `pop_new` gives the policy's choice among those that have not started.
    pub fn pop(&self, pop_new: impl Fn() -> Option<TaskRef>) -> Option<TaskRef> {
        let start = || {
            let task = self.has_room().then(&pop_new)??;
            if !task.flags.any(Flags::DONE | Flags::ADMITTED) {
                task.flags.insert(Flags::ADMITTED);
                self.admitted.update(|count| count + 1);
            }
            Some(task)
        };
        let due = self.start_is_due.take().then(start).flatten();
        due.or_else(|| self.resumed.pop_front()).or_else(start)
    }

    /// Records that `parent`, which is being polled or dropped, has spawned `child` into the lane.
    pub fn add_child(&self, parent: &TaskRef, child: &TaskRef) {
        if parent.lane() == child.lane() && parent.flags.any(Flags::ADMITTED) {
            self.parents.borrow_mut().insert(child.id, parent.id);
            *self.children.borrow_mut().entry(parent.id).or_default() += 1;
        }
    }

    /// Forgets a task of the lane that has ended.
    pub fn remove(&self, task: &TaskRef) {
        let mut children = self.children.borrow_mut();
        if task.flags.any(Flags::ADMITTED) {
            task.flags.remove(Flags::ADMITTED);
            self.admitted.update(|count| count - 1);
            children.remove(&task.id);
        }
        if let Some(parent) = self.parents.borrow_mut().remove(&task.id)
            && let Some(count) = children.get_mut(&parent)
        {
            *count -= 1;
            if *count == 0 {
                children.remove(&parent);
            }
        }
    }
}
