//! The lanes: their ready queues, and how long each lasts.
//!
//! Under every policy, a task that is spawned or woken goes on the end of its lane's ready queue.
//! The policy decides only how tasks come out: from the front, from the end, or through a `Policy`.

mod adaptive;
mod custom;
mod enqueue;
mod in_flight;
mod pause;
mod pick;
mod replace;
mod stack;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::rc::Rc;

use slab::Slab;

use super::{Core, Mode};
use crate::base::{Flags, LaneId, Trim, drop_quietly};
use crate::policy::{AnyPolicy, Discipline, DynPolicy, Rules, Token};
use crate::raw::{Attributes, TaskQueue, TaskRef};
use adaptive::Adaptive;
use in_flight::InFlightLimit;

/// How many polls a lane gets before the next lane, and a stack before the queue behind it.
pub(super) const TURN: u64 = 61;

/// One lane's ready tasks, and its policy.
pub(crate) struct LaneQueue {
    id: LaneId,
    /// While the lane is active, `Lanes::ready` has these tasks instead.
    ready: TaskQueue,
    rules: Cell<Rules>,
    /// The queue behind a stack. Some of its tokens may be stale.
    behind: RefCell<VecDeque<Token>>,
    /// Whether the next task comes from `behind`, whatever is on the stack.
    behind_is_due: Cell<bool>,
    /// Where the tasks pushed since the last pop begin, in a stack.
    newest_from: Cell<usize>,
    /// Whether an outside event has come for a task in the stack, and the poll count before which the
    /// stack is not searched for such tasks again.
    has_buried_events: Cell<bool>,
    next_pass_at: Cell<u64>,
    adaptive: Adaptive,
    /// This stays borrowed while the policy runs, which is safe because only the run loop calls it.
    policy: RefCell<Option<Box<dyn DynPolicy>>>,
    /// How many ready tasks the policy holds.
    in_policy: Cell<usize>,
    /// How many entries have gone stale since the last purge.
    stale: Cell<usize>,
    /// Its unfinished tasks, plus one for its `Lane`. The default lane does not count its tasks.
    users: Cell<usize>,
    is_in_rotation: Cell<bool>,
    is_paused: Cell<bool>,
    /// The number of the last batch in which a pause put off one of its tasks, or else zero.
    put_off_in: Cell<u64>,
    limit: Option<InFlightLimit>,
}

impl LaneQueue {
    fn new(id: LaneId, policy: AnyPolicy, max_in_flight: Option<NonZeroUsize>) -> Rc<Self> {
        Rc::new(Self {
            id,
            ready: TaskQueue::default(),
            rules: Cell::new(policy.rules),
            behind: RefCell::default(),
            behind_is_due: Cell::new(false),
            newest_from: Cell::new(0),
            has_buried_events: Cell::new(false),
            next_pass_at: Cell::new(0),
            adaptive: Adaptive::default(),
            is_paused: Cell::new(false),
            put_off_in: Cell::new(0),
            policy: RefCell::new(policy.custom),
            in_policy: Cell::new(0),
            stale: Cell::new(0),
            users: Cell::new(1),
            is_in_rotation: Cell::new(false),
            limit: max_in_flight.map(InFlightLimit::new),
        })
    }

    pub fn id(&self) -> LaneId {
        self.id
    }

    #[inline]
    fn discipline(&self) -> Discipline {
        self.rules.get().discipline
    }

    fn trim(&self, capacity: usize) {
        self.ready.trim(capacity);
        self.adaptive.trim(capacity);
        self.behind.borrow_mut().trim(capacity);
        self.limit
            .as_ref()
            .inspect(|limit| limit.resumed().trim(capacity));
        if let Ok(Some(policy)) = self.policy.try_borrow_mut().as_deref_mut() {
            policy.trim(capacity);
        }
    }
}

/// A lane's new policy. With none, its present one is to be purged of stale tokens.
type PolicyChange = (Rc<LaneQueue>, Option<AnyPolicy>);

pub(crate) struct Lanes {
    /// The ready queue of the active lane, kept here so that the hot paths follow no pointer to it.
    ready: TaskQueue,
    /// The lane whose woken tasks may go straight into `ready`: the active one, while tasks run.
    open_lane: Cell<LaneId>,
    /// As `open_lane`, for new tasks. There is none once ranks are in use, as those are inherited.
    spawn_lane: Cell<LaneId>,
    /// The active lane if it is a bare `Fifo` or `Adaptive`, which need not know why a task is ready.
    fifo_lane: Cell<LaneId>,
    /// The lane and priority that a task spawned now starts with.
    inherited: Cell<Attributes>,
    /// The lane whose turn it is.
    active: RefCell<Rc<LaneQueue>>,
    all: RefCell<Slab<Rc<LaneQueue>>>,
    /// The other lanes that have ready tasks, in the order of their turns.
    rotation: RefCell<VecDeque<Rc<LaneQueue>>>,
    /// The poll count at which the turn ends. It is `None` while nothing waits for that.
    turn_ends_at: Cell<Option<u64>>,
    /// The tasks that `tick` has picked.
    batch: TaskQueue,
    batch_pauses: pause::BatchPauses,
    policy_changes: RefCell<VecDeque<PolicyChange>>,
    /// Whether any lane has ever had `skip_first_yield`.
    may_skip_yields: Cell<bool>,
    /// Whether any task has ever had a rank other than zero.
    uses_ranks: Cell<bool>,
    /// Whether the poll observer is told of each task that becomes ready, so that none takes a shortcut.
    reports_ready_tasks: Cell<bool>,
    /// Makes the policy that a lane gets in place of the one that it asks for.
    substitute: OnceCell<Box<dyn Fn() -> AnyPolicy>>,
}

impl Lanes {
    pub(super) fn new(mut policy: AnyPolicy, capacity: usize) -> Self {
        if let Some(custom) = &mut policy.custom {
            // This cannot wait for the first spawn, which may come while the policy is in use.
            custom.reserve(capacity + 1);
        }
        let lane = LaneQueue::new(LaneId::DEFAULT, policy, None);
        Self {
            ready: TaskQueue::default(),
            open_lane: Cell::new(LaneId::NONE),
            spawn_lane: Cell::new(LaneId::NONE),
            fifo_lane: Cell::new(LaneId::NONE),
            uses_ranks: Cell::new(false),
            reports_ready_tasks: Cell::new(false),
            substitute: OnceCell::new(),
            inherited: Cell::default(),
            may_skip_yields: Cell::new(lane.rules.get().skips_first_yield),
            active: RefCell::new(Rc::clone(&lane)),
            all: RefCell::new(Slab::from_iter([(LaneId::DEFAULT.index(), lane)])),
            rotation: RefCell::default(),
            turn_ends_at: Cell::new(None),
            batch: TaskQueue::default(),
            batch_pauses: Default::default(),
            policy_changes: RefCell::default(),
        }
    }

    pub fn get(&self, id: LaneId) -> Rc<LaneQueue> {
        Rc::clone(&self.all.borrow()[id.index()])
    }

    fn active(&self) -> Rc<LaneQueue> {
        Rc::clone(&self.active.borrow())
    }

    fn is_active(&self, lane: &LaneQueue) -> bool {
        std::ptr::eq(&**self.active.borrow(), lane)
    }

    fn ready_queue<'a>(&'a self, lane: &'a LaneQueue) -> &'a TaskQueue {
        if self.is_active(lane) {
            &self.ready
        } else {
            &lane.ready
        }
    }

    #[inline]
    pub(super) fn inherited(&self) -> Attributes {
        self.inherited.get()
    }

    #[inline]
    pub(super) fn inherit_from(&self, parent: Attributes) {
        self.inherited.set(parent);
    }

    pub(super) fn running_lane_is_repeatable(&self) -> bool {
        self.get(self.inherited().lane).rules.get().is_repeatable
    }

    pub(super) fn may_skip_yields(&self) -> bool {
        self.may_skip_yields.get()
    }

    /// Whether the yield that `task` is making is its first, in a lane that skips those.
    pub fn skips_yield(&self, task: &TaskRef) -> bool {
        let skips = !task.flags.any(Flags::SKIPPED_YIELD)
            && self.all.borrow()[task.lane().index()]
                .rules
                .get()
                .skips_first_yield;
        if skips {
            task.flags.insert(Flags::SKIPPED_YIELD);
        }
        skips
    }

    /// Makes a lane. Call `release` once no more tasks will be spawned into it.
    #[track_caller]
    pub fn add(
        &self,
        core: &Core,
        policy: AnyPolicy,
        max_in_flight: Option<NonZeroUsize>,
    ) -> Rc<LaneQueue> {
        self.note_rules(core, &policy);
        let index = self.all.borrow().vacant_key();
        assert!(
            index < LaneId::NONE.index(),
            "an executor has at most {index} lanes at once: let tasks share lanes, or drop unused ones"
        );
        let lane = LaneQueue::new(LaneId(index as u16), policy, max_in_flight);
        self.all.borrow_mut().insert(Rc::clone(&lane));
        lane
    }

    fn note_rules(&self, core: &Core, policy: &AnyPolicy) {
        if policy.rules.skips_first_yield {
            self.may_skip_yields.set(true);
            core.countdown.expire();
        }
    }

    pub(super) fn report_ready_tasks(&self) {
        self.reports_ready_tasks.set(true);
    }

    pub(super) fn substitute_policies(&self, make: Box<dyn Fn() -> AnyPolicy>) {
        self.substitute.get_or_init(|| make);
    }

    /// The policy that a lane gets if it asks for `policy`.
    pub fn substitute_for(&self, policy: AnyPolicy) -> AnyPolicy {
        let Some(mut substitute) = self.substitute.get().map(|make| make()) else {
            return policy;
        };
        substitute.rules.skips_first_yield = policy.rules.skips_first_yield;
        substitute
    }

    /// Gives a new task its parent's rank, and counts it among its lane's users.
    #[inline]
    pub(super) fn add_task(&self, core: &Core, task: &TaskRef) {
        if self.uses_ranks.get()
            && let Some(parent) = core.task_in_poll()
        {
            self.set_rank(core, task, core.extras.rank(&parent));
        }
        if task.lane() != LaneId::DEFAULT {
            let lane = &self.all.borrow()[task.lane().index()];
            lane.users.update(|users| users + 1);
            if let Some(limit) = &lane.limit
                && let Some(parent) = core.task_in_poll()
            {
                limit.add_child(&parent, task);
            }
        }
    }

    /// Undoes `add_task` for a task that has ended, which may let another start.
    #[inline]
    pub(super) fn remove_task(&self, core: &Core, task: &TaskRef) {
        if task.lane() != LaneId::DEFAULT {
            let lane = self.get(task.lane());
            if let Some(limit) = &lane.limit {
                limit.remove(task);
                if self.lane_has_work(&lane) {
                    self.join_rotation(core, Rc::clone(&lane));
                }
            }
            self.release(core, &lane);
        }
    }

    /// Counts off one of a lane's users, and frees the lane with the last.
    #[inline(never)]
    pub fn release(&self, core: &Core, lane: &LaneQueue) {
        lane.users.update(|users| users - 1);
        if lane.users.get() == 0 {
            self.all.borrow_mut().remove(lane.id.index());
            // It may stay active or in the rotation, empty, while another lane takes its id.
            self.choose_shortcuts(core.mode());
            if self.inherited().lane == lane.id {
                core.end_poll();
            }
            self.empty(core, lane);
        }
    }

    /// Drops what is left in a lane that has no unfinished task.
    fn empty(&self, core: &Core, lane: &LaneQueue) {
        self.ready_queue(lane).take();
        lane.behind.take();
        drop(lane.adaptive.take());
        lane.limit.as_ref().map(|limit| limit.resumed().take());
        lane.in_policy.set(0);
        // A policy that is in use is dropped when `consult` is done with it.
        let policy = lane.policy.try_borrow_mut().map(|mut policy| policy.take());
        replace::drop_policy(core, policy.unwrap_or_default());
    }

    /// The limit of the task's lane, if that lane is full.
    pub(super) fn with_full_limit(&self, task: &TaskRef, look: impl FnOnce(&InFlightLimit)) {
        let lane = self.get(task.lane());
        lane.limit
            .as_ref()
            .filter(|limit| !limit.has_room() && !lane.is_paused())
            .map(look);
    }

    /// Allocates what the default lane needs for `capacity` tasks and the root.
    pub(super) fn reserve(&self, capacity: usize) {
        let (lane, entries) = (self.get(LaneId::DEFAULT), 2 * (capacity + 1));
        self.ready_queue(&lane).edit(|tasks| tasks.reserve(entries));
        if lane.discipline().is_stack() {
            lane.behind.borrow_mut().reserve(entries);
        } else if lane.discipline() == Discipline::Adaptive {
            lane.adaptive.reserve(entries);
        }
    }

    /// A tick swaps the ready queue with the batch, so both keep room for all of the next frame's tasks.
    pub(super) fn trim_active(&self, capacity: usize, tick_waits: usize) {
        let frame = capacity.max(self.ready.len() + tick_waits);
        self.ready.trim(frame);
        self.batch.trim(frame);
        self.rotation.borrow_mut().trim(0);
        self.active.borrow().trim(capacity);
    }

    pub(super) fn trim_all(&self, capacity: usize) {
        self.all
            .borrow()
            .iter()
            .for_each(|(_, lane)| lane.trim(capacity));
    }

    /// A copy of the list, as what is dropped from one lane may free another.
    fn snapshot(&self) -> Vec<Rc<LaneQueue>> {
        self.all
            .borrow()
            .iter()
            .map(|(_, lane)| Rc::clone(lane))
            .collect()
    }

    /// Drops the queues' entries once every task has been cancelled.
    pub(super) fn clear(&self) {
        self.batch.take();
        for lane in self.snapshot() {
            self.ready_queue(&lane).edit(Vec::clear);
            lane.newest_from.set(0);
            lane.behind.borrow_mut().clear();
            drop(lane.adaptive.take());
            lane.limit.as_ref().map(|limit| limit.resumed().take());
        }
    }

    /// Drops the policies and the buffers.
    pub(super) fn close(&self, core: &Core) {
        debug_assert_eq!(core.mode(), Mode::Closed);
        drop_quietly((self.policy_changes.take(), self.ready.take()));
        self.snapshot()
            .iter()
            .for_each(|lane| self.empty(core, lane));
    }
}
