//! Which task comes next: the lanes take turns, and each follows its policy.

use std::rc::Rc;

use super::{LaneQueue, Lanes, TURN};
use crate::base::{Flags, LaneId};
use crate::policy::Discipline;
use crate::raw::TaskRef;
use crate::scheduler::Core;
use crate::scheduler::poll::Root;

impl Lanes {
    /// Polls the active lane's tasks until there are none, or until something needs attention.
    pub(in crate::scheduler) fn poll_active(&self, core: &Core, root: Root<'_>) {
        let lane = &*self.active();
        let to_back = |core: &Core, task: TaskRef| {
            task.flags.insert(Flags::STARTED);
            core.lanes.ready.push_back(task);
        };
        let behind = |core: &Core, task: TaskRef| core.lanes.yield_behind(core, lane, task);
        match lane.discipline() {
            _ if lane.limit.is_some() || lane.is_paused() || core.observers.sees_polls() => {
                core.poll_each(root, |core| core.lanes.pick(core));
            }
            Discipline::Fifo => core.poll_all(root, |core| core.lanes.ready.pop_front(), to_back),
            Discipline::Lifo => core.poll_all(root, |core| core.lanes.pop_lifo(core, lane), behind),
            Discipline::DepthFirst => {
                core.poll_all(root, |core| core.lanes.pop_depth_first(core, lane), behind)
            }
            Discipline::Adaptive => core.poll_all(
                root,
                #[inline(always)]
                |core| lane.adaptive.pop(core, &core.lanes.ready),
                to_back,
            ),
            Discipline::Custom => self.poll_custom(core, lane, root),
        }
    }

    /// As `poll_active`, for the tasks that `tick` has picked.
    pub(in crate::scheduler) fn poll_batch(&self, core: &Core, root: Root<'_>) {
        let pop = |core: &Core| core.lanes.batch.pop_front_and_prefetch();
        if core.observers.sees_polls() || self.batch_pauses.has_any() {
            core.poll_each(root, |core| core.lanes.pop_unpaused(core));
        } else {
            core.poll_all(root, pop, |core, task| core.lanes.requeue(core, task));
        }
    }

    /// Adds every ready task to the batch, in the order in which it would have run.
    pub(in crate::scheduler) fn pick_batch(&self, core: &Core) {
        if self.batch.is_empty() {
            self.batch_pauses.clear();
        }
        let is_one_queue =
            self.fifo_lane.get() != LaneId::NONE && self.rotation.borrow().is_empty();
        if is_one_queue
            && self.batch.is_empty()
            && self.active.borrow().adaptive.unstarted().is_empty()
        {
            if self.batch.capacity() == 0 {
                // This buffer becomes the ready queue, which must keep the room that was preallocated.
                self.batch
                    .edit(|tasks| tasks.reserve(self.ready.capacity()));
            }
            return self.batch.swap(&self.ready);
        }
        while let Some(task) = self.pick(core) {
            self.batch.push_back(task);
        }
    }

    /// Undoes `next`, so that this task is the first of the next run.
    pub(in crate::scheduler) fn put_back(&self, task: TaskRef) {
        if self.batch.is_empty() {
            self.batch_pauses.clear();
        }
        self.batch.edit(|tasks| tasks.insert(0, task));
    }

    pub(in crate::scheduler) fn has_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    /// The next task to poll. This also ends the countdown where the lanes need another look.
    pub(in crate::scheduler) fn next(&self, core: &Core, is_tick: bool) -> Option<TaskRef> {
        if self.has_batch() {
            let task = self.pop_unpaused(core);
            // What a failed tick has left goes before the lanes' own tasks, one at a time. With no
            // task, the run loop must look again at whether it is over.
            if !is_tick || task.is_none() {
                core.countdown.expire();
            }
            return task;
        }
        // This is a shortcut for `pick`, which an executor that sleeps often calls twice for each poll.
        if self.is_unrivalled_fifo() {
            return self.ready.pop_front();
        }
        let task = self.pick(core)?;
        core.countdown.end_by(self.turn_ends_at.get());
        Some(task)
    }

    /// Whether the active lane is a bare `Fifo`, and nothing waits for its turn to end.
    #[inline]
    fn is_unrivalled_fifo(&self) -> bool {
        self.fifo_lane.get() != LaneId::NONE
            && self.turn_ends_at.get().is_none()
            && self.active.borrow().discipline() == Discipline::Fifo
    }

    /// Whether every task goes through one queue, in order.
    pub(in crate::scheduler) fn is_only_a_fifo(&self) -> bool {
        self.is_unrivalled_fifo() && self.all.borrow().len() == 1
    }

    pub(in crate::scheduler) fn has_work(&self) -> bool {
        self.lane_has_work(&self.active.borrow())
            || !self.rotation.borrow().is_empty()
            || self.has_batch()
    }

    /// Whether the active lane's ready queue has been added to.
    #[inline]
    pub(in crate::scheduler) fn has_new_tasks(&self) -> bool {
        !self.ready.is_empty()
    }

    #[inline]
    pub(super) fn lane_has_work(&self, lane: &LaneQueue) -> bool {
        match &lane.limit {
            _ if lane.is_paused() => false,
            Some(limit) if !limit.resumed().is_empty() => true,
            Some(limit) if !limit.has_room() => false,
            _ => {
                !self.ready_queue(lane).is_empty()
                    || !lane.behind.borrow().is_empty()
                    || lane.in_policy.get() != 0
                    || !lane.adaptive.unstarted().is_empty()
            }
        }
    }

    /// The next task of any lane.
    fn pick(&self, core: &Core) -> Option<TaskRef> {
        if self
            .turn_ends_at
            .get()
            .is_some_and(|end| core.countdown.polls() >= end)
        {
            let lane = self.active();
            lane.behind_is_due.set(!lane.behind.borrow().is_empty());
            lane.limit.as_ref().inspect(|limit| limit.favour_new_task());
            self.next_turn(core);
        }
        loop {
            let lane = &*self.active();
            let task = match &lane.limit {
                _ if lane.is_paused() => None,
                Some(limit) => limit.pop(|| self.pop(core, lane)),
                None => self.pop(core, lane),
            };
            if task.is_some() || !self.next_turn(core) {
                return task;
            }
        }
    }

    /// The next task by the policy of `lane`, which is active.
    fn pop(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        if lane.has_buried_events.get() {
            self.raise_buried(core, lane);
        }
        let due = lane.behind_is_due.take().then(|| lane.pop_behind(core));
        due.flatten().or_else(|| match lane.discipline() {
            Discipline::Fifo => self.ready.pop_front(),
            Discipline::Lifo => self.pop_lifo(core, lane),
            Discipline::DepthFirst => self.pop_depth_first(core, lane),
            Discipline::Adaptive => lane.adaptive.pop(core, &self.ready),
            Discipline::Custom => self.pop_custom(core, lane),
        })
    }

    /// Starts a turn, and tells whether it is another lane's. It lasts until something waits for it to end.
    fn next_turn(&self, core: &Core) -> bool {
        let next = self.rotation.borrow_mut().pop_front();
        if let Some(next) = &next {
            next.is_in_rotation.set(false);
            let previous = self.active.replace(Rc::clone(next));
            self.ready.swap(&previous.ready);
            self.ready.swap(&next.ready);
            self.choose_shortcuts(core.mode());
            if self.lane_has_work(&previous) {
                self.join_rotation(core, previous);
            } else {
                previous.trim(core.settings.capacity);
            }
        }
        self.turn_ends_at.set(None);
        if !self.rotation.borrow().is_empty() || !self.active.borrow().behind.borrow().is_empty() {
            self.limit_turn(core);
        }
        next.is_some()
    }

    /// Gets a lane a turn, unless it has one or waits for one already.
    pub(super) fn join_rotation(&self, core: &Core, lane: Rc<LaneQueue>) {
        if !self.is_active(&lane) && !lane.is_paused() && !lane.is_in_rotation.replace(true) {
            self.rotation.borrow_mut().push_back(lane);
            self.limit_turn(core);
        }
    }

    /// Something now waits for the turn to end, so it must.
    #[inline]
    pub(super) fn limit_turn(&self, core: &Core) {
        if self.turn_ends_at.get().is_none() {
            self.turn_ends_at.set(Some(core.countdown.polls() + TURN));
            core.countdown.limit(TURN);
        }
    }
}
