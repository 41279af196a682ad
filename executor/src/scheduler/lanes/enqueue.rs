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
        let is_plain = lane.users.get() != 0
            && lane.limit.is_none()
            && !lane.is_paused()
            && !self.reports_ready_tasks.get();
        let id_if = |holds: bool| {
            if holds && is_plain {
                lane.id
            } else {
                LaneId::NONE
            }
        };
        let is_queue = matches!(lane.discipline(), Discipline::Fifo | Discipline::Adaptive);
        self.open_lane.set(id_if(mode == Mode::Tasks));
        self.spawn_lane
            .set(id_if(mode == Mode::Tasks && !self.uses_ranks.get()));
        self.fifo_lane
            .set(id_if(mode != Mode::Shutdown && is_queue));
    }

    #[inline]
    pub(in crate::scheduler) fn open_lane(&self) -> LaneId {
        self.open_lane.get()
    }

    #[inline]
    pub(in crate::scheduler) fn spawn_lane(&self) -> LaneId {
        self.spawn_lane.get()
    }

    #[inline]
    pub(in crate::scheduler) fn fifo_lane(&self) -> LaneId {
        self.fifo_lane.get()
    }

    /// Queues a task of the [`fifo_lane`](Self::fifo_lane), for any reason.
    #[inline(always)]
    pub(in crate::scheduler) fn push_to_fifo_lane(&self, task: TaskRef) {
        task.flags.change(Flags::BEHIND, Flags::QUEUED);
        self.ready.push_back(task);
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
        self.push_to_fifo_lane(task);
        core.host.tell(core);
    }

    /// Puts back a task of any lane that has yielded.
    #[inline(always)]
    pub(in crate::scheduler) fn requeue(&self, core: &Core, task: TaskRef) {
        trace::event("yield", &task);
        if task.lane() != self.fifo_lane.get() {
            return self.requeue_by_policy(core, task);
        }
        task.flags.insert(Flags::STARTED);
        self.ready.push_back(task);
    }

    #[inline(never)]
    pub(super) fn requeue_by_policy(&self, core: &Core, task: TaskRef) {
        task.flags.insert(Flags::STARTED);
        let lane = self.active();
        if lane.id == task.lane()
            && lane.users.get() != 0
            && lane.discipline().is_stack()
            && lane.limit.is_none()
        {
            self.report_ready(core, &task);
            return self.yield_behind(core, &lane, task);
        }
        self.enqueue_by_policy(core, task, Reason::Yielded);
    }

    fn report_ready(&self, core: &Core, task: &TaskRef) {
        if self.reports_ready_tasks.get() {
            core.observers.task_is_ready(task.id);
        }
    }

    #[inline(never)]
    fn enqueue_by_policy(&self, core: &Core, task: TaskRef, reason: Reason) {
        if core.mode() == Mode::Shutdown {
            return core.abort(task);
        }
        self.report_ready(core, &task);
        let lane = self.get(task.lane());
        let (discipline, mark) = (lane.discipline(), reason.flag());
        if let Some(limit) = lane
            .limit
            .as_ref()
            .filter(|_| task.flags.any(Flags::ADMITTED))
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
        let is_stale = |task: &TaskRef| task.flags.any(Flags::DONE);
        self.take_from_stack(&lane, is_stale);
        lane.adaptive
            .unstarted()
            .edit(|tasks| tasks.retain(|task| !is_stale(task)));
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
        self.reissue_token(core, &task);
    }

    #[inline]
    pub fn set_rank(&self, core: &Core, task: &TaskRef, rank: i64) {
        if core.extras.rank(task) != rank {
            if !self.uses_ranks.replace(true) {
                self.choose_shortcuts(core.mode());
            }
            core.extras.set_rank(task, rank);
            self.reissue_token(core, task);
        }
    }

    /// If a policy holds the task, it is given a new token, which shows what has changed.
    fn reissue_token(&self, core: &Core, task: &TaskRef) {
        if task.flags.any(Flags::IN_POLICY) {
            self.dequeue(core, task);
            self.enqueue(core, task.clone(), Reason::take(task));
        }
    }
}
