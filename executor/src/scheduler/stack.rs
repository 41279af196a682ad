//! The two stack orders, and the queue behind the stack.

use std::collections::VecDeque;

use super::{Core, LaneState};
use crate::flags::Flags;
use crate::policy::{Ready, Reason};
use crate::raw::TaskRef;

/// `lane` is the active lane, wherever a task is popped.
impl Core {
    #[inline(always)]
    pub(super) fn pop_lifo(&self, lane: &LaneState) -> Option<TaskRef> {
        self.ready.pop_back().or_else(|| self.pop_behind(lane))
    }

    #[inline(always)]
    pub(super) fn pop_depth_first(&self, lane: &LaneState) -> Option<TaskRef> {
        let newest_from = lane.newest_from.get();
        if self.ready.len() > newest_from + 1 {
            self.ready
                .edit(|stack| reverse_spawned(&mut stack[newest_from..]));
        }
        let task = self.pop_lifo(lane);
        lane.newest_from.set(self.ready.len());
        task
    }

    #[inline(never)]
    pub(super) fn pop_behind(&self, lane: &LaneState) -> Option<TaskRef> {
        let mut behind = lane.behind.borrow_mut();
        loop {
            if let Some(task) = self.holder_of(&behind.pop_front()?, Flags::BEHIND) {
                task.flags.change(Flags::BEHIND, Flags::QUEUED);
                return Some(task);
            }
        }
    }

    #[inline(never)]
    pub(super) fn yield_behind(&self, lane: &LaneState, task: TaskRef) {
        task.flags.insert(Flags::STARTED);
        self.put_behind(lane, &task, Reason::Yielded);
    }

    #[inline(always)]
    pub(super) fn put_behind(&self, lane: &LaneState, task: &TaskRef, reason: Reason) {
        task.flags.change(Flags::QUEUED, Flags::BEHIND);
        let token = Ready::issue(task, reason);
        let mut behind = lane.behind.borrow_mut();
        if behind.len() == behind.capacity() {
            self.make_room(&mut behind);
        }
        behind.push_back(token);
        self.bound_turn();
    }

    /// Grows the queue only if stale tokens do not account for half of it.
    #[cold]
    fn make_room(&self, behind: &mut VecDeque<Ready>) {
        behind.retain(|token| self.holder_of(token, Flags::BEHIND).is_some());
        behind.reserve(behind.len());
    }
}

/// Turns the tasks that have not started round, and leaves the woken ones where they are.
fn reverse_spawned(tasks: &mut [TaskRef]) {
    let mut spawned = tasks
        .iter_mut()
        .filter(|task| !task.flags.any(Flags::STARTED));
    while let (Some(first), Some(last)) = (spawned.next(), spawned.next_back()) {
        std::mem::swap(first, last);
    }
}
