//! Ready queues, and whose turn it is among them.
//!
//! Under every policy, a task that is spawned or woken goes on the end of its lane's *ring*. The
//! policy decides only how tasks come out: from the front, from the end, or through a `Policy`.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Core, Mode, run, trim_queue, turn};
use crate::flags::Flags;
use crate::join_error::drop_quietly;
use crate::key::LaneId;
use crate::policy::{AnyPolicy, Order, Policy, Ready, Reason};
use crate::raw::TaskRef;

pub(crate) struct LaneState {
    pub id: LaneId,
    /// The ring. While the lane is active, `Core::ready` has it instead.
    pub(super) ready: RefCell<VecDeque<TaskRef>>,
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
    pub(super) policy: RefCell<Option<Box<dyn Policy>>>,
    /// How many ready tasks the policy holds.
    pub(super) listed: Cell<usize>,
    /// How many entries have gone stale since the last purge.
    pub(super) stale: Cell<usize>,
    /// Its unfinished tasks, plus one for its `Lane`. Not kept for the default lane.
    pub(super) users: Cell<usize>,
    in_rotation: Cell<bool>,
}

impl LaneState {
    pub(super) fn new(id: LaneId, policy: AnyPolicy) -> Self {
        let lane = Self {
            id,
            ready: RefCell::default(),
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
        };
        lane.install(policy);
        lane
    }

    /// Puts a policy in charge of the lane, which must be empty.
    pub(super) fn install(&self, policy: AnyPolicy) {
        self.order.set(policy.order);
        self.skips_first_yield.set(policy.skips_first_yield);
        self.repeatable.set(policy.repeatable);
        drop_quietly(self.policy.replace(policy.listing));
    }

    pub(super) fn reserve(&self, tasks: usize) {
        if self.order.get().is_stack() {
            self.behind.borrow_mut().reserve(2 * tasks);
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
            self.attend_at.set(0);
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
            self.empty_lane(&lane);
        }
    }

    /// Drops what is left in a lane that has no unfinished task.
    pub(super) fn empty_lane(&self, lane: &LaneState) {
        self.ring_of(lane).take();
        lane.behind.take();
        lane.listed.set(0);
        // A policy that drops its own lane's handle is still running, and goes with the lane.
        let policy = lane
            .policy
            .try_borrow_mut()
            .ok()
            .and_then(|mut policy| policy.take());
        drop_quietly(policy);
    }

    pub(super) fn is_active(&self, lane: &LaneState) -> bool {
        std::ptr::eq(&**self.active.borrow(), lane)
    }

    pub(super) fn ring_of<'a>(&'a self, lane: &'a LaneState) -> &'a RefCell<VecDeque<TaskRef>> {
        if self.is_active(lane) {
            &self.ready
        } else {
            &lane.ready
        }
    }

    pub(super) fn lane_has_work(&self, lane: &LaneState) -> bool {
        !self.ring_of(lane).borrow().is_empty()
            || !lane.behind.borrow().is_empty()
            || lane.listed.get() != 0
    }

    /// Makes a task ready, in any lane and for any reason. The quick paths are special cases.
    #[inline(never)]
    pub(super) fn enqueue(&self, task: TaskRef, reason: Reason) {
        if self.mode.get() == Mode::Shutdown {
            return self.abort(task);
        }
        let lane = self.lane(task.lane);
        let (order, mark) = (lane.order.get(), reason.flag());
        if order.is_stack() && !mark.is_empty() {
            task.flags.change(Flags::QUEUED, Flags::BEHIND);
            self.put_behind(&lane, Ready::issue(&task, reason));
        } else {
            let mark = if order == Order::Listed {
                mark
            } else {
                Flags::empty()
            };
            task.flags.change(Flags::BEHIND, Flags::QUEUED | mark);
            self.ring_of(&lane).borrow_mut().push_back(task);
        }
        if !self.is_active(&lane) {
            self.join_rotation(lane);
        }
        self.tell_host();
    }

    fn put_behind(&self, lane: &LaneState, token: Ready) {
        let mut behind = lane.behind.borrow_mut();
        if behind.len() == behind.capacity() {
            // Grow only if stale tokens do not account for half of it.
            behind.retain(|token| self.holder_of(token, Flags::BEHIND).is_some());
            let valid = behind.len();
            behind.reserve(valid);
        }
        behind.push_back(token);
    }

    fn join_rotation(&self, lane: Rc<LaneState>) {
        if !lane.in_rotation.replace(true) {
            self.rotation.borrow_mut().push_back(lane);
        }
    }

    /// The active lane's next task.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<TaskRef> {
        match self.order.get() {
            Order::Fifo => self.ready.borrow_mut().pop_front(),
            Order::Lifo => { self.ready.borrow_mut().pop_back() }.or_else(|| self.pop_behind()),
            Order::DepthFirst => self.pop_depth_first().or_else(|| self.pop_behind()),
            Order::Listed => self.pop_listed(),
        }
    }

    #[inline(never)]
    fn pop_behind(&self) -> Option<TaskRef> {
        let lane = self.active.borrow();
        let mut behind = lane.behind.borrow_mut();
        let task = std::iter::from_fn(|| behind.pop_front())
            .find_map(|token| self.holder_of(&token, Flags::BEHIND))?;
        task.flags.change(Flags::BEHIND, Flags::QUEUED);
        Some(task)
    }

    /// Turns the tasks spawned since the last pop round, so that the first is on top.
    #[inline(never)]
    fn pop_depth_first(&self) -> Option<TaskRef> {
        let (lane, mut ring) = (self.active.borrow(), self.ready.borrow_mut());
        let (mut low, mut high) = (lane.newest_from.get(), ring.len());
        while low + 1 < high {
            if ring[low].flags.any(Flags::STARTED) {
                low += 1;
            } else if ring[high - 1].flags.any(Flags::STARTED) {
                high -= 1;
            } else {
                ring.swap(low, high - 1);
                (low, high) = (low + 1, high - 1);
            }
        }
        let task = ring.pop_back();
        lane.newest_from.set(ring.len());
        task
    }

    /// The next task of any lane.
    pub(super) fn pick(&self) -> Option<TaskRef> {
        if self.polls.get() >= self.turn_ends_at.get() {
            self.active.borrow().behind_is_due.set(true);
            self.turn_ends_at.set(self.polls.get() + run::TURN);
            self.rotate();
        }
        loop {
            let behind_is_due = self.active.borrow().behind_is_due.take();
            let task = behind_is_due
                .then(|| self.pop_behind())
                .flatten()
                .or_else(|| self.pop());
            if task.is_some() || !self.rotate() {
                return task;
            }
        }
    }

    /// Gives the turn to the next lane that waits, if one does.
    fn rotate(&self) -> bool {
        let Some(next) = self.rotation.borrow_mut().pop_front() else {
            return false;
        };
        next.in_rotation.set(false);
        if next.users.get() != 0 {
            self.activate(next);
        }
        true
    }

    fn activate(&self, lane: Rc<LaneState>) {
        let previous = self.active.replace(Rc::clone(&lane));
        self.ready.swap(&previous.ready);
        self.ready.swap(&lane.ready);
        self.order.set(lane.order.get());
        self.set_mode(self.mode.get());
        self.turn_ends_at.set(self.polls.get() + run::TURN);
        if self.lane_has_work(&previous) {
            self.join_rotation(previous);
        } else {
            trim_queue(&previous.ready, self.settings.capacity);
            trim_queue(&previous.behind, 2 * self.settings.capacity);
        }
    }

    /// Leaves no task current, before code that belongs to none.
    #[inline]
    pub(super) fn end_turn(&self) {
        turn::end();
        self.heir_lane.set(LaneId::DEFAULT);
        self.heir_priority.set(super::DEFAULT_PRIORITY);
    }
}
