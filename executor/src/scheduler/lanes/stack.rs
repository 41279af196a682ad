//! `Lifo` and `DepthFirst`: the ready queue used as a stack, and the queue behind it.

use std::collections::VecDeque;

use super::custom::task_of;
use super::{LaneQueue, Lanes};
use crate::base::Flags;
use crate::policy::{Ready, Reason};
use crate::raw::TaskRef;
use crate::scheduler::Core;

/// Wherever a task is popped, `lane` is the active lane.
impl Lanes {
    #[inline(always)]
    pub(super) fn pop_lifo(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        self.ready.pop_back().or_else(|| lane.pop_behind(core))
    }

    #[inline(always)]
    pub(super) fn pop_depth_first(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        let newest_from = lane.newest_from.get();
        if self.ready.len() > newest_from + 1 {
            self.ready
                .edit(|stack| reverse_spawned(&mut stack[newest_from..]));
        }
        let task = self.pop_lifo(core, lane);
        lane.newest_from.set(self.ready.len());
        task
    }

    #[inline(never)]
    pub(super) fn yield_behind(&self, core: &Core, lane: &LaneQueue, task: TaskRef) {
        task.flags.insert(Flags::STARTED);
        self.put_behind(core, lane, &task, Reason::Yielded);
    }

    #[inline(always)]
    pub(super) fn put_behind(&self, core: &Core, lane: &LaneQueue, task: &TaskRef, reason: Reason) {
        task.flags.change(Flags::QUEUED, Flags::BEHIND);
        let token = Ready::issue(task, reason);
        let mut behind = lane.behind.borrow_mut();
        if behind.len() == behind.capacity() {
            make_room(core, &mut behind);
        }
        behind.push_back(token);
        self.limit_turn(core);
    }
}

impl LaneQueue {
    #[inline(never)]
    pub(super) fn pop_behind(&self, core: &Core) -> Option<TaskRef> {
        let mut behind = self.behind.borrow_mut();
        loop {
            if let Some(task) = task_of(core, &behind.pop_front()?, Flags::BEHIND) {
                task.flags.change(Flags::BEHIND, Flags::QUEUED);
                return Some(task);
            }
        }
    }
}

/// Grows the queue only if stale tokens do not account for half of it.
#[cold]
fn make_room(core: &Core, behind: &mut VecDeque<Ready>) {
    behind.retain(|token| task_of(core, token, Flags::BEHIND).is_some());
    behind.reserve(behind.len());
}

/// Reverses the tasks that have not started, and leaves the woken ones where they are.
fn reverse_spawned(tasks: &mut [TaskRef]) {
    let mut spawned = tasks
        .iter_mut()
        .filter(|task| !task.flags.any(Flags::STARTED));
    while let (Some(first), Some(last)) = (spawned.next(), spawned.next_back()) {
        std::mem::swap(first, last);
    }
}
