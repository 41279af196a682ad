//! `Adaptive`: a queue until it is long, and then a stack of the tasks that have not started.
//!
//! While the stack has tasks, the lane alternates between a few starts from its top and one round of
//! the queue, which then holds only tasks that have started.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::panic::Location;
use std::ptr;

use crate::base::{Flags, Id};
use crate::raw::{FutureType, TaskQueue, TaskRef};
use crate::scheduler::Core;

/// Up to this many ready tasks run first in, first out.
const FIFO_LIMIT: usize = 256;
/// This many tasks start between two rounds. More would widen a tree whose tasks yield.
const STARTS_PER_ROUND: usize = 32;
/// One more starts for each this many in the round, so that a long queue does not hold up new tasks.
const QUEUED_PER_START: usize = 64;
/// The stack is searched for starving tasks after this many polls, or after four times its length.
const RESCUE_INTERVAL: u64 = 65_536;
/// One rescue takes at most this many tasks from the bottom, so that it does not bury the top for long.
const MOST_RAISED: usize = 1024;

/// A task's `spawn` call and the type of its future. A tree has few kinds of task, and other work has others.
type Kind = (*const Location<'static>, FutureType);

/// What a rescue leaves for the next one to compare with.
#[derive(Default)]
struct LastRescue {
    newest: Option<Id>,
    /// How many tasks of each kind it left buried.
    buried: HashMap<Kind, usize>,
    stack_len: usize,
    /// How many tasks it took from the bottom.
    raised: usize,
}

#[derive(Default)]
pub(super) struct Adaptive {
    /// The tasks that are held back. The next to start is last.
    unstarted: TaskQueue,
    /// Keeps started tasks in order while new ones are taken from among them. It is otherwise empty.
    set_aside: TaskQueue,
    /// Whether tasks are being held back, or a round has yet to end.
    is_alternating: Cell<bool>,
    /// How many more tasks come from the queue before any starts.
    round_left: Cell<usize>,
    starts_left: Cell<usize>,
    /// The queue is known to hold no new task before this index.
    searched: Cell<usize>,
    /// The executor's count of spawns as the round began.
    spawned_before_round: Cell<u64>,
    rescue_at: Cell<u64>,
    last_rescue: RefCell<LastRescue>,
}

impl Adaptive {
    pub fn unstarted(&self) -> &TaskQueue {
        &self.unstarted
    }

    /// Takes the tasks that are held back, in the order in which they would have started.
    pub fn take(&self) -> impl Iterator<Item = TaskRef> + use<> {
        self.is_alternating.set(false);
        self.round_left.set(0);
        self.starts_left.set(0);
        self.unstarted.take().into_iter().rev()
    }

    pub fn reserve(&self, entries: usize) {
        for queue in [&self.unstarted, &self.set_aside] {
            queue.edit(|tasks| tasks.reserve(entries));
        }
    }

    pub fn trim(&self, capacity: usize) {
        self.unstarted.trim(capacity);
        self.set_aside.trim(capacity);
    }

    #[inline(always)]
    pub fn pop(&self, core: &Core, queue: &TaskQueue) -> Option<TaskRef> {
        if !self.is_alternating.get() {
            if queue.len() <= FIFO_LIMIT {
                return queue.pop_front();
            }
        } else if self.round_left.get() != 0 {
            self.round_left.update(|left| left - 1);
            if let Some(task) = queue.pop_front() {
                return Some(task);
            }
        } else if self.starts_left.get() != 0 {
            if queue.len() > self.searched.get() {
                if self.unstarted.is_empty() && queue.len() <= FIFO_LIMIT {
                    return self.begin_starts(core, queue);
                }
                self.hold_back_new(queue);
            }
            self.starts_left.update(|left| left - 1);
            if self.starts_left.get() != 0
                && let Some(task) = self.unstarted.pop_back()
            {
                return Some(task);
            }
            return self.begin_round(core, queue);
        }
        self.begin_starts(core, queue)
    }

    /// Moves the new tasks at the end of the queue to the stack, with the first of them on top.
    #[inline(always)]
    fn hold_back_new(&self, queue: &TaskQueue) {
        while queue.len() > self.searched.get()
            && let Some(task) = queue.pop_back()
        {
            if task.flags.any(Flags::STARTED) {
                self.set_aside.push_back(task);
            } else {
                self.unstarted.push_back(task);
            }
        }
        while let Some(task) = self.set_aside.pop_back() {
            queue.push_back(task);
        }
        self.searched.set(queue.len());
    }

    /// As `hold_back_new`, for the whole queue. A flood of new tasks is not copied: the buffers change places.
    fn hold_back_all_new(&self, queue: &TaskQueue) {
        let is_new = |task: &TaskRef| !task.flags.any(Flags::STARTED);
        if self.unstarted.is_empty() && queue.edit(|tasks| tasks.iter().all(is_new)) {
            self.unstarted.swap(queue);
            return self.unstarted.edit(|tasks| tasks.reverse());
        }
        self.searched.set(0);
        self.hold_back_new(queue);
    }

    /// The queue holds only started tasks now. Each gets a poll before any more tasks start.
    #[inline(never)]
    fn begin_round(&self, core: &Core, queue: &TaskQueue) -> Option<TaskRef> {
        self.starts_left.set(0);
        self.spawned_before_round.set(core.counts.spawned());
        let Some(task) = queue.pop_front() else {
            return self.start_from_top(core, queue);
        };
        self.round_left.set(queue.len());
        Some(task)
    }

    /// A round is over, or the queue has just grown too long.
    #[inline(never)]
    fn begin_starts(&self, core: &Core, queue: &TaskQueue) -> Option<TaskRef> {
        let was_empty = self.unstarted.is_empty();
        self.round_left.set(0);
        self.starts_left.set(0);
        self.is_alternating
            .set(!was_empty || queue.len() > FIFO_LIMIT);
        if !self.is_alternating.get() {
            return queue.pop_front();
        }
        // A task that was spawned during the round may lie anywhere in the queue.
        if self.spawned_before_round.get() != core.counts.spawned() {
            self.hold_back_all_new(queue);
        }
        self.searched.set(queue.len());
        if self.unstarted.is_empty() {
            return self.begin_round(core, queue);
        }
        if was_empty {
            self.schedule_rescue(core);
        }
        self.start_from_top(core, queue)
    }

    fn start_from_top(&self, core: &Core, queue: &TaskQueue) -> Option<TaskRef> {
        if self.unstarted.is_empty() {
            return None;
        }
        if core.countdown.polls() >= self.rescue_at.get() {
            self.rescue();
            self.schedule_rescue(core);
        }
        self.starts_left
            .set(STARTS_PER_ROUND + queue.len() / QUEUED_PER_START);
        self.unstarted.pop_back()
    }

    fn schedule_rescue(&self, core: &Core) {
        let interval = RESCUE_INTERVAL.max(4 * self.unstarted.len() as u64);
        self.rescue_at.set(core.countdown.polls() + interval);
    }

    /// Moves tasks from the bottom to the top, and over them the tasks of each kind that is starving:
    /// none of those that the last rescue left buried has started since.
    ///
    /// Age alone would not do. The oldest tasks are mostly a tree's own, and to reach an outsider among
    /// them, all of those would have to start.
    #[cold]
    fn rescue(&self) {
        let last = self.last_rescue.take();
        self.unstarted.edit(|tasks| {
            let mut starving = count_kinds(tasks, |task| Some(task.id) <= last.newest);
            starving.retain(|kind, count| last.buried.get(kind).is_some_and(|was| *count >= *was));
            // A stack that shrinks is not being widened by the rescues, so it can bear bolder ones.
            let is_shrinking = tasks.len() < last.stack_len;
            let raised = if is_shrinking { 2 * last.raised } else { 1 }
                .min(tasks.len())
                .min(MOST_RAISED);
            self.last_rescue.replace(LastRescue {
                newest: tasks.iter().map(|task| task.id).max(),
                buried: count_kinds(&tasks[raised..], |_| true),
                stack_len: tasks.len(),
                raised,
            });
            tasks[..raised].reverse();
            tasks.rotate_left(raised);
            if !starving.is_empty() {
                // The sort is stable. The rarest go on top, as the commoner may be a tree of their own.
                tasks.sort_by_cached_key(|task| starving.get(&kind(task)).copied().map(Reverse));
            }
        });
    }
}

fn kind(task: &TaskRef) -> Kind {
    (ptr::from_ref(task.location), task.future_type())
}

fn count_kinds(tasks: &[TaskRef], is_counted: impl Fn(&TaskRef) -> bool) -> HashMap<Kind, usize> {
    let mut counts = HashMap::new();
    for run in tasks.chunk_by(|one, next| kind(one) == kind(next)) {
        let count = run.iter().filter(|task| is_counted(task)).count();
        *counts.entry(kind(&run[0])).or_default() += count;
    }
    counts
}
