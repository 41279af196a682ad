//! When a slice, which is one poll of `run_until`, gives the thread back although tasks are ready.
//!
//! That is after a quantum, or sooner for the sake of the host's budget. tokio allows each of its polls
//! 128 operations, so the tasks of a slice share those, and only a new slice brings more. We cannot see
//! that budget, but only the two ways in which a task that it refuses is woken:
//!
//! - By the host, after the slice. Such tasks would come back in an order in which the same few always
//!   spent the budget. So some of the tasks that are woken between slices each begin a new one.
//! - At once, by its own waker. It would spin for the rest of the quantum. So a slice in which a task has
//!   woken itself ends as soon as the cost of a return to the host is small beside it.
//!
//! Neither changes the order of polls. Both draw lots, so that no task can fall in step with them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Duration;

use super::Core;
use super::liveness::{self, IdleAction};
use crate::base::platform::Instant;
use crate::base::{Flags, Key};
use crate::raw::TaskRef;
use crate::wait::current_poll;

/// One in this many of the tasks that are woken between slices begins a new one.
const WAKES_PER_LEADER: u8 = 8;
/// A slice that is cut short has lasted this many times as long as the host's turn before it.
const HOST_TURNS_PER_SLICE: u32 = 16;
/// A task that wakes itself is noticed within this many polls.
const POLLS_PER_LOOK: u64 = 1024;

pub(crate) struct Slices {
    began: Cell<Instant>,
    first_poll: Cell<u64>,
    /// When the last slice ended, if it asked to be polled again at once.
    yielded: Cell<Option<Instant>>,
    /// How long the host took to do so, the last time.
    host_turn: Cell<Duration>,
    /// The ready tasks that must each be the first of a slice.
    leaders: RefCell<HashSet<Key>>,
    may_jump_clock: Cell<bool>,
    lots: RefCell<fastrand::Rng>,
}

impl Slices {
    pub(super) fn new() -> Self {
        Self {
            began: Cell::new(Instant::now()),
            first_poll: Cell::new(0),
            yielded: Cell::new(None),
            host_turn: Cell::default(),
            leaders: RefCell::default(),
            may_jump_clock: Cell::new(false),
            lots: RefCell::new(fastrand::Rng::with_seed(0)),
        }
    }

    /// Call it before the mail is read.
    pub(super) fn begin(&self, core: &Core) {
        let (now, mailbox) = (Instant::now(), core.address.mailbox);
        self.began.set(now);
        self.first_poll.set(core.countdown.polls());
        if let Some(yielded) = self.yielded.take() {
            self.host_turn.set(now - yielded);
        }
        core.deadline.set(core, core.settings.quantum);
        if mailbox.has_mail() {
            let woken = mailbox.pending_wakes().into_iter();
            let is_drawn = |_: &Key| self.lots.borrow_mut().u8(..WAKES_PER_LEADER) == 0;
            self.leaders.borrow_mut().extend(woken.filter(is_drawn));
        }
    }

    pub(super) fn end(&self, core: &Core, is_idle: bool) {
        if is_idle {
            return drop(self.leaders.take());
        }
        let now = Instant::now();
        self.yielded.set(Some(now));
        // A leader that will not be polled would keep the run loop on its slow path. This pass is
        // made only after a long slice, since there may be as many short ones as there are leaders.
        if now - self.began.get() >= core.settings.quantum {
            let will_run = |task: TaskRef| {
                task.flags.any(Flags::QUEUED | Flags::BEHIND)
                    && !task.flags.any(Flags::DONE)
                    && !core.lanes.get(task.lane()).is_paused()
            };
            let mut leaders = self.leaders.borrow_mut();
            leaders.retain(|&key| core.find(key).is_some_and(will_run));
        }
    }

    /// Whether the slice must end. If not, this ends the countdown where it must be asked again.
    pub(super) fn is_over(&self, core: &Core) -> bool {
        core.countdown.limit(POLLS_PER_LOOK);
        if core.deadline.has_passed(core) {
            return true;
        }
        let is_cut_short = current_poll::has_self_wake()
            && self.began.get().elapsed() / HOST_TURNS_PER_SLICE >= self.host_turn.get();
        if is_cut_short || !self.leaders.borrow().is_empty() {
            core.countdown.limit(1);
        }
        is_cut_short && self.lots.borrow_mut().bool()
    }

    /// Whether the task that is next must wait for a new slice.
    pub(super) fn must_wait(&self, core: &Core, task: &TaskRef) -> bool {
        let mut leaders = self.leaders.borrow_mut();
        !leaders.is_empty() && leaders.remove(&core.key_of(task)) && self.has_polled(core)
    }

    fn has_polled(&self, core: &Core) -> bool {
        core.countdown.polls() > self.first_poll.get()
    }

    /// Lets the next slice move a virtual clock, if the host's turn makes no task ready.
    pub(super) fn allow_clock_jump(&self) {
        self.may_jump_clock.set(true);
    }

    /// No task is ready. Moves a virtual clock if that is allowed, and says whether it was.
    pub(super) fn jump_clock(&self, core: &Core) -> bool {
        if self.may_jump_clock.take()
            && !self.has_polled(core)
            && let IdleAction::Jump(clock) = core.liveness.idle_action(core)
        {
            liveness::jump(core, clock);
            return true;
        }
        false
    }
}
