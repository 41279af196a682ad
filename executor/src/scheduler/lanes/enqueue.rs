//! Putting a task in its lane's queues, and taking it out by letting its entry go stale.

use std::rc::Rc;

use super::{LaneQueue, Lanes};
use crate::base::{Flags, LaneId};
use crate::policy::{Discipline, Reason};
use crate::raw::{Attributes, TaskRef};
use crate::scheduler::{Core, Mode, trace};
use crate::wait::current_poll;

/// A queue is purged once it holds this many more stale entries than there are tasks.
const STALE_SLACK: usize = 1024;

impl Lanes {
    /// Decides which lane may use the quick ways into the ready queue.
    pub(in crate::scheduler) fn choose_shortcuts(&self, mode: Mode) {
        let lane = self.active.borrow();
        let is_plain = lane.users.get() != 0 && lane.limit.is_none();
        let id_if = |holds: bool| {
            if holds && is_plain {
                lane.id
            } else {
                LaneId::NONE
            }
        };
        self.open_lane.set(id_if(mode == Mode::Tasks));
        self.fifo_lane.set(id_if(
            mode != Mode::Shutdown && lane.discipline() == Discipline::Fifo,
        ));
    }

    #[inline]
    pub(in crate::scheduler) fn open_lane(&self) -> LaneId {
        self.open_lane.get()
    }

    /// Queues a task of the open lane that another task has spawned or woken.
    #[inline]
    pub(in crate::scheduler) fn push_to_open_lane(&self, task: TaskRef) {
        self.ready.push_back(task);
    }

    /// Makes a task ready, in any lane and for any reason.
    #[inline]
    pub(in crate::scheduler) fn enqueue(&self, core: &Core, task: TaskRef, reason: Reason) {
        if task.lane() != self.fifo_lane.get() {
            return self.enqueue_by_policy(core, task, reason);
        }
        task.flags.change(Flags::BEHIND, Flags::QUEUED);
        self.ready.push_back(task);
        core.host.tell(core);
    }

    /// Puts back a task of any lane that has yielded.
    #[inline(always)]
    pub(in crate::scheduler) fn requeue(&self, core: &Core, task: TaskRef) {
        trace::event("yield", &task);
        task.flags.insert(Flags::STARTED);
        self.enqueue(core, task, Reason::Yielded);
    }

    #[inline(never)]
    fn enqueue_by_policy(&self, core: &Core, task: TaskRef, reason: Reason) {
        if core.mode() == Mode::Shutdown {
            return core.abort(task);
        }
        let lane = self.get(task.lane());
        let (discipline, mark) = (lane.discipline(), reason.flag());
        if let Some(limit) = lane
            .limit
            .as_ref()
            .filter(|_| task.flags.any(Flags::STARTED))
        {
            limit.resume(task, reason);
            self.limit_turn(core);
        } else if discipline.is_stack() && !mark.is_empty() {
            self.put_behind(core, &lane, &task, reason);
        } else {
            let is_told = discipline == Discipline::Custom;
            let mark = if is_told { mark } else { Flags::empty() };
            task.flags.change(Flags::BEHIND, Flags::QUEUED | mark);
            self.ready_queue(&lane).push_back(task);
        }
        self.join_rotation(core, lane);
        core.host.tell(core);
    }

    /// Makes whatever stands for `task` in its lane's queues stale.
    pub(in crate::scheduler) fn dequeue(&self, core: &Core, task: &TaskRef) {
        if !task.flags.any(Flags::QUEUED | Flags::BEHIND) {
            return;
        }
        let lane = self.get(task.lane());
        if task.flags.any(Flags::IN_POLICY) {
            lane.in_policy.update(|count| count - 1);
        }
        task.flags
            .change(Flags::IN_POLICY | Flags::BEHIND, Flags::QUEUED);
        // Stale entries deep in a stack, or of a low priority, might never come out.
        lane.stale.update(|stale| stale + 1);
        if lane.stale.get() > core.counts.live() + STALE_SLACK {
            self.purge(core, lane);
        }
    }

    #[cold]
    fn purge(&self, core: &Core, lane: Rc<LaneQueue>) {
        lane.stale.set(0);
        if lane.discipline() == Discipline::Custom {
            self.policy_changes.borrow_mut().push_back((lane, None));
            return core.countdown.expire();
        }
        let is_live = |task: &TaskRef| !task.flags.any(Flags::DONE);
        self.ready_queue(&lane).edit(|tasks| {
            let older = tasks.iter().take(lane.newest_from.get());
            lane.newest_from
                .set(older.filter(|task| is_live(task)).count());
            tasks.retain(is_live);
        });
    }

    pub fn set_priority(&self, core: &Core, task: TaskRef, priority: u8) {
        if task.priority() == priority {
            return;
        }
        task.attributes.update(|attributes| Attributes {
            priority,
            ..attributes
        });
        if core.key_of(&task) == current_poll::key() {
            self.inherit_from(task.attributes.get());
        }
        if task.flags.any(Flags::IN_POLICY) {
            self.dequeue(core, &task);
            let reason = Reason::take(&task);
            self.enqueue(core, task, reason);
        }
    }
}
