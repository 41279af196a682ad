//! Ready queues, and whose turn it is among them.
//!
//! Under every policy, a task that is spawned or woken goes on the end of its lane's *ring*. The
//! policy decides only how tasks come out: from the front, from the end, or through a `Policy`.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Core, Gate, Mode, run};
use crate::flags::Flags;
use crate::key::LaneId;
use crate::policy::{AnyPolicy, Listing, Order, Ready, Reason};
use crate::raw::{TaskQueue, TaskRef};
use crate::trim::Trim;

pub(crate) struct LaneState {
    pub id: LaneId,
    /// The ring. While the lane is active, `Core::ready` has it instead.
    pub(super) ready: TaskQueue,
    pub(super) order: Cell<Order>,
    pub(super) skips_first_yield: Cell<bool>,
    /// Whether runs must repeat exactly, so that no decision may read the real clock.
    pub(super) repeatable: Cell<bool>,
    /// The queue behind a stack. Some of its tokens may be stale.
    pub(super) behind: RefCell<VecDeque<Ready>>,
    /// Whether the next task comes from `behind`, whatever is on the stack.
    behind_is_due: Cell<bool>,
    /// Where the tasks pushed since the last pop begin, for `DepthFirst`.
    pub(super) newest_from: Cell<usize>,
    /// Borrowed while it runs, which is safe because only the run loop touches it.
    pub(super) policy: RefCell<Option<Box<dyn Listing>>>,
    /// How many ready tasks the policy holds.
    pub(super) listed: Cell<usize>,
    /// How many entries have gone stale since the last purge.
    pub(super) stale: Cell<usize>,
    /// Its unfinished tasks, plus one for its `Lane`. Not kept for the default lane.
    pub(super) users: Cell<usize>,
    in_rotation: Cell<bool>,
    pub gate: OnceCell<Gate>,
}

impl LaneState {
    pub(super) fn new(id: LaneId, policy: AnyPolicy) -> Self {
        let lane = Self {
            id,
            ready: TaskQueue::default(),
            order: Cell::new(policy.order),
            skips_first_yield: Cell::new(false),
            repeatable: Cell::new(false),
            behind: RefCell::default(),
            behind_is_due: Cell::new(false),
            newest_from: Cell::new(0),
            policy: RefCell::new(None),
            listed: Cell::new(0),
            stale: Cell::new(0),
            users: Cell::new(1),
            in_rotation: Cell::new(false),
            gate: OnceCell::new(),
        };
        lane.install(policy);
        lane
    }

    /// Puts a policy in charge of the lane, which must be empty, and returns the last one.
    pub(super) fn install(&self, policy: AnyPolicy) -> Option<Box<dyn Listing>> {
        self.order.set(policy.order);
        self.skips_first_yield.set(policy.skips_first_yield);
        self.repeatable.set(policy.repeatable);
        self.policy.replace(policy.listing)
    }

    pub(super) fn reserve(&self, tasks: usize) {
        if self.order.get().is_stack() {
            self.behind.borrow_mut().reserve(2 * tasks);
        }
    }

    pub(super) fn trim(&self, capacity: usize) {
        self.ready.trim(capacity);
        self.behind.borrow_mut().trim(capacity);
        self.gate.get().inspect(|gate| gate.resumed.trim(capacity));
        if let Ok(Some(policy)) = self.policy.try_borrow_mut().as_deref_mut() {
            policy.trim(capacity);
        }
    }
}

impl Core {
    pub fn lane(&self, id: LaneId) -> Rc<LaneState> {
        Rc::clone(&self.lanes.borrow()[id.index()])
    }

    /// Makes a lane. Call `leave_lane` once no more tasks will be spawned into it.
    #[track_caller]
    pub fn add_lane(&self, policy: AnyPolicy) -> Rc<LaneState> {
        self.allow_skipped_yields(&policy);
        let index = self.lanes.borrow().vacant_key();
        assert!(
            index < LaneId::NONE.index(),
            "an executor has at most {index} lanes at once: let tasks share lanes, or drop unused ones"
        );
        let lane = Rc::new(LaneState::new(LaneId(index as u16), policy));
        self.lanes.borrow_mut().insert(Rc::clone(&lane));
        lane
    }

    pub(super) fn allow_skipped_yields(&self, policy: &AnyPolicy) {
        if policy.skips_first_yield {
            self.may_skip_yields.set(true);
            self.countdown.set(0);
        }
    }

    /// Counts off one of a lane's users, and frees the lane with the last.
    #[inline(never)]
    pub fn leave_lane(&self, id: LaneId) {
        let lane = self.lane(id);
        lane.users.update(|users| users - 1);
        if lane.users.get() == 0 {
            self.lanes.borrow_mut().remove(id.index());
            // It may stay active or in the rotation, empty, while another lane takes its id.
            self.set_mode(self.mode.get());
            if self.heritage.get().lane == id {
                self.end_turn();
            }
            self.empty_lane(&lane);
        }
    }

    /// Lets another task start in place of one that has ended, if its lane has a `max_in_flight`.
    pub(super) fn leave_gate(&self, task: &TaskRef) {
        let lanes = self.lanes.borrow();
        let lane = &lanes[task.lane().index()];
        if let Some(gate) = lane.gate.get() {
            gate.remove(task);
            if self.lane_has_work(lane) {
                self.join_rotation(Rc::clone(lane));
                self.tell_host();
            }
        }
    }

    /// Drops what is left in a lane that has no unfinished task.
    pub(super) fn empty_lane(&self, lane: &LaneState) {
        self.ring_of(lane).take();
        lane.behind.take();
        lane.gate.get().map(|gate| gate.resumed.take());
        lane.listed.set(0);
        // A policy that is in use is dropped when `consult` is done with it.
        let policy = lane
            .policy
            .try_borrow_mut()
            .ok()
            .and_then(|mut policy| policy.take());
        self.drop_policy(policy);
    }

    pub(super) fn active_lane(&self) -> Rc<LaneState> {
        Rc::clone(&self.active.borrow())
    }

    pub(super) fn is_active(&self, lane: &LaneState) -> bool {
        std::ptr::eq(&**self.active.borrow(), lane)
    }

    pub(super) fn ring_of<'a>(&'a self, lane: &'a LaneState) -> &'a TaskQueue {
        if self.is_active(lane) {
            &self.ready
        } else {
            &lane.ready
        }
    }

    pub(super) fn lane_has_work(&self, lane: &LaneState) -> bool {
        match lane.gate.get() {
            Some(gate) if !gate.resumed.is_empty() => return true,
            Some(gate) if !gate.is_open() => return false,
            _ => {}
        }
        !self.ring_of(lane).is_empty() || !lane.behind.borrow().is_empty() || lane.listed.get() != 0
    }

    /// Makes a task ready, in any lane and for any reason. The quick paths are special cases.
    #[inline]
    pub(super) fn enqueue(&self, task: TaskRef, reason: Reason) {
        if task.lane() != self.plain_lane.get() {
            return self.enqueue_by_policy(task, reason);
        }
        task.flags.change(Flags::BEHIND, Flags::QUEUED);
        self.ready.push_back(task);
        self.tell_host();
    }

    #[inline(never)]
    fn enqueue_by_policy(&self, task: TaskRef, reason: Reason) {
        if self.mode.get() == Mode::Shutdown {
            return self.abort(task);
        }
        let lane = self.lane(task.lane());
        let (order, mark) = (lane.order.get(), reason.flag());
        if let Some(gate) = lane.gate.get().filter(|_| task.flags.any(Flags::STARTED)) {
            task.flags.insert(Flags::QUEUED);
            gate.resumed.push_back(task);
            gate.start_is_due
                .update(|due| due || reason == Reason::Yielded);
            self.bound_turn();
        } else if order.is_stack() && !mark.is_empty() {
            self.put_behind(&lane, &task, reason);
        } else {
            let mark = if order == Order::Listed {
                mark
            } else {
                Flags::empty()
            };
            task.flags.change(Flags::BEHIND, Flags::QUEUED | mark);
            self.ring_of(&lane).push_back(task);
        }
        self.join_rotation(lane);
        self.tell_host();
    }

    /// Gets a lane its turn, unless it has it or waits for it already.
    pub(super) fn join_rotation(&self, lane: Rc<LaneState>) {
        if !self.is_active(&lane) && !lane.in_rotation.replace(true) {
            self.rotation.borrow_mut().push_back(lane);
            self.bound_turn();
        }
    }

    /// Something now waits for the turn to end, so it must.
    #[inline]
    pub(super) fn bound_turn(&self) {
        if self.turn_ends_at.get().is_none() {
            self.turn_ends_at
                .set(Some(self.countdown.polls() + run::TURN));
            self.countdown.limit(run::TURN);
        }
    }

    /// Starts a turn, which lasts for as long as nothing waits for it to end.
    fn start_turn(&self) {
        self.turn_ends_at.set(None);
        if !self.rotation.borrow().is_empty() || !self.active.borrow().behind.borrow().is_empty() {
            self.bound_turn();
        }
    }

    /// The next task of any lane.
    pub(super) fn pick(&self) -> Option<TaskRef> {
        if self
            .turn_ends_at
            .get()
            .is_some_and(|end| self.countdown.polls() >= end)
        {
            let lane = self.active_lane();
            lane.behind_is_due.set(!lane.behind.borrow().is_empty());
            lane.gate.get().inspect(|gate| gate.start_is_due.set(true));
            if !self.rotate() {
                self.start_turn();
            }
        }
        loop {
            let lane = &*self.active_lane();
            let task = match lane.gate.get() {
                Some(gate) => gate.pop(|| self.pop(lane)),
                None => self.pop(lane),
            };
            if task.is_some() {
                return task;
            }
            if !self.rotate() {
                self.start_turn();
                return None;
            }
        }
    }

    /// Adds every ready task to the batch, in the order in which it would have run.
    pub(super) fn pick_batch(&self) {
        let is_one_queue =
            self.plain_lane.get() != LaneId::NONE && self.rotation.borrow().is_empty();
        if is_one_queue && self.batch.is_empty() {
            if self.batch.capacity() == 0 {
                // This buffer becomes the ring, which must keep the room that was preallocated.
                self.batch
                    .edit(|tasks| tasks.reserve(self.ready.capacity()));
            }
            return self.batch.swap(&self.ready);
        }
        while let Some(task) = self.pick() {
            self.batch.push_back(task);
        }
    }

    /// The next task by the policy of `lane`, which is active.
    fn pop(&self, lane: &LaneState) -> Option<TaskRef> {
        let due = lane
            .behind_is_due
            .take()
            .then(|| self.pop_behind(lane))
            .flatten();
        due.or_else(|| match lane.order.get() {
            Order::Fifo => self.ready.pop_front(),
            Order::Lifo => self.pop_lifo(lane),
            Order::DepthFirst => self.pop_depth_first(lane),
            Order::Listed => self.pop_listed(lane),
        })
    }

    /// Gives the turn to the next lane that waits, if one does.
    fn rotate(&self) -> bool {
        let Some(next) = self.rotation.borrow_mut().pop_front() else {
            return false;
        };
        next.in_rotation.set(false);
        let previous = self.active.replace(Rc::clone(&next));
        self.ready.swap(&previous.ready);
        self.ready.swap(&next.ready);
        self.set_mode(self.mode.get());
        if self.lane_has_work(&previous) {
            self.join_rotation(previous);
        } else {
            previous.trim(self.settings.capacity);
        }
        self.start_turn();
        true
    }
}
