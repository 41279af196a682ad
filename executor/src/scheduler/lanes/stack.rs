//! `Lifo` and `DepthFirst`: the ready queue used as a stack, and the queue behind it.

use super::custom::task_of;
use super::{LaneQueue, Lanes, TURN};
use crate::base::{Flags, Prune};
use crate::policy::{Reason, Token};
use crate::raw::TaskRef;
use crate::scheduler::Core;
use crate::wait::{Events, current_poll};

/// Wherever a task is popped, `lane` is the active lane.
impl Lanes {
    #[inline(always)]
    pub(super) fn pop_lifo(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        let task = self.ready.pop_back();
        lane.newest_from.set(self.ready.len());
        task.or_else(|| lane.pop_behind(core))
    }

    #[inline(always)]
    pub(super) fn pop_depth_first(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        let newest_from = lane.newest_from.get();
        if self.ready.len() > newest_from + 1 {
            self.ready
                .edit(|stack| reverse_spawned(&mut stack[newest_from..]));
        }
        self.pop_lifo(core, lane)
    }

    #[inline(never)]
    pub(super) fn yield_behind(&self, core: &Core, lane: &LaneQueue, task: TaskRef) {
        task.flags.insert(Flags::STARTED);
        if !current_poll::has(Events::PREEMPTED) {
            self.put_behind(core, lane, &task, Reason::Yielded);
        } else if count_forced_yield(&task) {
            task.flags.remove(Flags::BEHIND);
            let place = lane.newest_from.get().min(self.ready.len());
            self.ready.edit(|stack| stack.insert(place, task));
            if !lane.behind.borrow().is_empty() {
                lane.behind_is_due.set(true);
                core.countdown.expire();
            }
        } else {
            self.put_behind(core, lane, &task, Reason::Yielded);
            // The count stands. With a fresh one, each spinning task would make the next wait 61 times longer.
            task.flags.insert(Flags::KEPT_PLACE);
        }
    }

    /// An outside event has come for a task that is ready already, and that may lie deep in a stack.
    #[inline(never)]
    pub(in crate::scheduler) fn note_event_for_queued(&self, core: &Core, task: &TaskRef) {
        if task.flags.get() & (Flags::STARTED | Flags::DONE) == Flags::STARTED {
            let lane = self.get(task.lane());
            if lane.discipline().is_stack() && lane.limit.is_none() {
                task.flags.insert(Flags::BEHIND);
                lane.has_buried_events.set(true);
                self.limit_turn(core);
            }
        }
    }

    /// Moves the tasks that `note_event_for_queued` has marked to the queue behind the stack.
    ///
    /// That is a pass over the whole stack. So that a stream of events cannot make the passes cost more
    /// than the polls, a deep stack waits for a sixteenth of its length in polls before the next.
    #[cold]
    pub(super) fn raise_buried(&self, core: &Core, lane: &LaneQueue) {
        let polls = core.countdown.polls();
        if polls < lane.next_pass_at.get() {
            return self.limit_turn(core);
        }
        lane.has_buried_events.set(false);
        lane.next_pass_at.set(polls + self.ready.len() as u64 / 16);
        let is_marked =
            |task: &TaskRef| task.flags.any(Flags::BEHIND) && !task.flags.any(Flags::DONE);
        for task in self.take_from_stack(lane, is_marked) {
            self.put_behind(core, lane, &task, Reason::External);
        }
    }

    /// Takes the tasks that `is_taken` picks out of the lane's ready queue, and keeps the others in order.
    pub(super) fn take_from_stack(
        &self,
        lane: &LaneQueue,
        is_taken: impl Fn(&TaskRef) -> bool,
    ) -> Vec<TaskRef> {
        self.ready_queue(lane).edit(|tasks| {
            let older = tasks.iter().take(lane.newest_from.get());
            lane.newest_from
                .set(older.filter(|task| !is_taken(task)).count());
            tasks.extract_if(.., |task| is_taken(task)).collect()
        })
    }

    #[inline(always)]
    pub(super) fn put_behind(&self, core: &Core, lane: &LaneQueue, task: &TaskRef, reason: Reason) {
        task.flags
            .change(Flags::QUEUED | Flags::KEPT_PLACE, Flags::BEHIND);
        let token = Token::issue(task, reason, 0);
        let mut behind = lane.behind.borrow_mut();
        behind.prune_if_full(|behind| behind.retain(|token| task_behind(core, token).is_some()));
        behind.push_back(token);
        self.limit_turn(core);
    }
}

impl LaneQueue {
    #[inline(never)]
    pub(super) fn pop_behind(&self, core: &Core) -> Option<TaskRef> {
        let mut behind = self.behind.borrow_mut();
        loop {
            if let Some(task) = task_behind(core, &behind.pop_front()?) {
                task.flags.change(Flags::BEHIND, Flags::QUEUED);
                return Some(task);
            }
        }
    }
}

/// The task of a token in the queue behind a stack, unless the token is stale.
#[inline(always)]
pub(super) fn task_behind(core: &Core, token: &Token) -> Option<TaskRef> {
    task_of(core, token, Flags::BEHIND).filter(|task| !task.flags.any(Flags::QUEUED))
}

/// Counts a forced yield, and tells whether the task may still keep its place.
///
/// The count borrows `token_version`, as the header has no spare byte. Issuing a token adds one to
/// it, so past the limit it starts again from the limit, and never wraps to zero.
fn count_forced_yield(task: &TaskRef) -> bool {
    let mut attributes = task.attributes.get();
    let earlier = if task.flags.any(Flags::KEPT_PLACE) {
        attributes.token_version
    } else {
        0
    };
    attributes.token_version = if earlier < u8::MAX - 1 {
        earlier + 1
    } else {
        TURN as u8
    };
    task.attributes.set(attributes);
    task.flags.insert(Flags::KEPT_PLACE);
    u64::from(earlier) < TURN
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
