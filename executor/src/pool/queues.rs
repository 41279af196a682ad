//! The ready tasks: for each priority an inbox, and a stack and a queue on each worker.
//!
//! Every ready task is where any worker can take it, so one that blocks strands none.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{array, iter};

use crossbeam_deque::{Injector, Steal, Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;

use super::job::Job;
use super::shared::Shared;
use super::signals::PRIORITIES;
use crate::raw::Standing;

/// One pick in this many serves what a worker's own newest tasks could starve.
const TURN: u32 = 61;
/// A stack this deep holds a flat batch rather than a tree, whose oldest task is plenty to take.
const FLAT_STACK: usize = 256;

/// The most tasks that move between two queues at once.
const BATCH: usize = 256;
/// A worker that needs more tasks this few picks after it last took some is on the heels of whoever
/// makes them, and costs that thread a cache miss for each. So it first lets some pile up.
const ON_THE_HEELS: u32 = 128;
const PILE_UP_SPINS: u32 = 128;

/// What every thread sees of the queues.
pub(super) struct Queues {
    levels: [OnceLock<Arc<Level>>; PRIORITIES],
    /// How many tasks each worker has looked for. One whose count stands still is not coming back
    /// soon for those that it holds.
    picks: Box<[CachePadded<AtomicU32>]>,
}

/// The tasks of one priority.
struct Level {
    /// Those that became ready outside the workers.
    inbox: Injector<Job>,
    held: Box<[OnceLock<Held>]>,
}

struct Held {
    stack: Stealer<Job>,
    queue: Stealer<Job>,
}

impl Queues {
    pub fn new(workers: usize) -> Self {
        Self {
            levels: array::from_fn(|_| OnceLock::new()),
            picks: (0..workers).map(|_| CachePadded::default()).collect(),
        }
    }

    #[inline]
    fn level(&self, priority: u8) -> &Arc<Level> {
        self.levels[usize::from(priority)].get_or_init(|| {
            Arc::new(Level {
                inbox: Injector::new(),
                held: self.picks.iter().map(|_| OnceLock::new()).collect(),
            })
        })
    }

    pub fn has_tasks(&self, priority: u8) -> bool {
        let level = self.level(priority);
        let mut held = level.held.iter().filter_map(OnceLock::get);
        !level.inbox.is_empty() || held.any(|held| !held.stack.is_empty() || !held.queue.is_empty())
    }

    pub fn inject(&self, job: Job, priority: u8) {
        self.level(priority).inbox.push(job);
    }
}

/// Where a worker puts a task among its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spot {
    Next,
    Behind,
    /// Also behind those that wait in the inbox.
    Last,
}

/// The tasks of one priority that a worker holds.
struct Own {
    stack: Deque<Job>,
    queue: Deque<Job>,
    level: Arc<Level>,
}

impl Own {
    fn new(queues: &Queues, worker: usize, priority: u8) -> Self {
        let (stack, queue) = (Deque::new_lifo(), Deque::new_fifo());
        let level = Arc::clone(queues.level(priority));
        level.held[worker].get_or_init(|| Held {
            stack: stack.stealer(),
            queue: queue.stealer(),
        });
        Self {
            stack,
            queue,
            level,
        }
    }
}

/// One worker's end of the queues.
pub(super) struct Local {
    pub pool: Arc<Shared>,
    pub index: usize,
    /// The default priority's, kept apart so that a predicted branch finds it before any load has.
    usual: Own,
    levels: [OnceCell<Box<Own>>; PRIORITIES],
    /// In picks.
    until_turn: Cell<u32>,
    /// In turns.
    until_rescue: Cell<u32>,
    /// Each worker's count of picks, when this one last read it.
    picks_seen: Box<[Cell<u32>]>,
    last_victim: Cell<usize>,
    /// Its own count of picks when it last looked elsewhere, if it found a task then.
    refilled_at: Cell<Option<u32>>,
}

impl Local {
    pub fn new(pool: Arc<Shared>, index: usize) -> Self {
        Self {
            picks_seen: pool.queues.picks.iter().map(|_| Cell::new(0)).collect(),
            usual: Own::new(&pool.queues, index, Standing::default().priority),
            pool,
            index,
            levels: array::from_fn(|_| OnceCell::new()),
            until_turn: Cell::new(TURN),
            until_rescue: Cell::new(TURN),
            last_victim: Cell::new(index),
            refilled_at: Cell::new(None),
        }
    }

    #[inline(always)]
    fn own(&self, priority: u8) -> &Own {
        if priority == Standing::default().priority {
            &self.usual
        } else {
            self.unusual(priority)
        }
    }

    #[inline(never)]
    fn unusual(&self, priority: u8) -> &Own {
        self.levels[usize::from(priority)]
            .get_or_init(|| Box::new(Own::new(&self.pool.queues, self.index, priority)))
    }

    #[inline(always)]
    pub fn push(&self, job: Job, spot: Spot) {
        let priority = job.metadata().priority();
        let own = self.own(priority);
        if spot == Spot::Last && !own.level.inbox.is_empty() {
            self.admit(priority);
        }
        let deque = if spot == Spot::Next {
            &own.stack
        } else {
            &own.queue
        };
        deque.push(job);
        self.pool.announce(priority);
    }

    /// Moves some tasks from the inbox to the back of this worker's queue.
    #[inline(never)]
    fn admit(&self, priority: u8) {
        let Own { queue, level, .. } = self.own(priority);
        if !level.inbox.is_empty()
            && settled(|| level.inbox.steal_batch_with_limit(queue, BATCH)).is_some()
        {
            // For a moment they were in no queue, and a worker may have gone to sleep.
            self.pool.announce(priority);
        }
    }

    /// The next task to run. It may leave a lone task to a worker that seems about to take it.
    #[inline(always)]
    pub fn pick(&self) -> Option<Job> {
        let picks = &self.pool.queues.picks[self.index];
        picks.store(picks.load(Relaxed).wrapping_add(1), Relaxed);
        let priority = self.pool.signals.highest()?;
        self.until_turn.update(|left| left - 1);
        if self.until_turn.get() == 0
            && let Some(job) = self.pick_overdue(priority)
        {
            return Some(job);
        }
        self.pop(priority).or_else(|| self.pick_elsewhere())
    }

    #[inline(always)]
    fn pop(&self, priority: u8) -> Option<Job> {
        let own = self.own(priority);
        let deque = if own.stack.is_empty() {
            &own.queue
        } else {
            &own.stack
        };
        deque.pop()
    }

    #[inline(never)]
    fn pick_overdue(&self, priority: u8) -> Option<Job> {
        self.until_turn.set(TURN);
        self.admit(priority);
        let own = self.own(priority);
        self.until_rescue.update(|left| left.saturating_sub(1));
        // Each rescue in the middle of a tree starts another subtree, so there they are rarer.
        let may_rescue = own.stack.len() <= 1 || self.until_rescue.get() == 0;
        let rescued = may_rescue.then(|| self.rescue(priority)).flatten();
        rescued.or_else(|| own.queue.pop())
    }

    /// Takes a task from the next worker, if that one is stuck.
    fn rescue(&self, priority: u8) -> Option<Job> {
        self.until_rescue.set(TURN);
        let victim = self.victims().next()?;
        self.is_stuck(victim)
            .then(|| self.steal(priority, victim, || true))?
    }

    #[inline(never)]
    fn pick_elsewhere(&self) -> Option<Job> {
        let pool = &*self.pool;
        loop {
            let priority = pool.signals.highest()?;
            // The lowest mark stays, so a pool with one priority never writes to the marks.
            if pool.signals.marked().next() == Some(priority) {
                return self.pop(priority).or_else(|| self.refill_gently(priority));
            }
            if let Some(job) = self.refill(priority, |_| true) {
                return Some(job);
            }
            let has_tasks = || pool.queues.has_tasks(priority);
            pool.rouse(pool.signals.unmark(priority, has_tasks));
        }
    }

    /// For a worker that has nothing else to do, and so can afford to stay out of others' way.
    fn refill_gently(&self, priority: u8) -> Option<Job> {
        let picks = self.pool.queues.picks[self.index].load(Relaxed);
        let refilled_at = self.refilled_at.take();
        if refilled_at.is_some_and(|then| picks.wrapping_sub(then) < ON_THE_HEELS) {
            spin(PILE_UP_SPINS);
        }
        let job = self.refill(priority, |victim| self.is_stuck(victim))?;
        self.refilled_at.set(Some(picks));
        Some(job)
    }

    fn refill(&self, priority: u8, takes_lone: impl Fn(usize) -> bool) -> Option<Job> {
        self.pop_or_admit(priority).or_else(|| {
            self.victims()
                .find_map(|victim| self.steal(priority, victim, || takes_lone(victim)))
        })
    }

    fn pop_or_admit(&self, priority: u8) -> Option<Job> {
        self.pop(priority).or_else(|| {
            self.admit(priority);
            self.own(priority).queue.pop()
        })
    }

    /// Any task that this worker holds or that none does, whatever the marks say.
    pub fn take_leftovers(&self) -> impl Iterator<Item = Job> {
        let is_used = |&priority: &u8| {
            self.pool.queues.levels[usize::from(priority)]
                .get()
                .is_some()
        };
        (0..=u8::MAX)
            .filter(is_used)
            .flat_map(move |priority| iter::from_fn(move || self.pop_or_admit(priority)))
    }

    /// Each other worker once, going on from the last that was tried.
    fn victims(&self) -> impl Iterator<Item = usize> {
        let workers = self.picks_seen.len();
        let next = move || {
            self.last_victim.update(|last| (last + 1) % workers);
            self.last_victim.get()
        };
        iter::repeat_with(next)
            .take(workers)
            .filter(|&victim| victim != self.index)
    }

    fn is_stuck(&self, worker: usize) -> bool {
        let picks = self.pool.queues.picks[worker].load(Relaxed);
        self.picks_seen[worker].replace(picks) == picks
    }

    /// Takes the oldest of `victim`'s tasks. Two tasks that wake each other in turn are faster on
    /// one worker, so a lone one is taken only if `takes_lone` says so.
    fn steal(&self, priority: u8, victim: usize, takes_lone: impl Fn() -> bool) -> Option<Job> {
        let theirs = self.pool.queues.level(priority).held[victim].get()?;
        let (stacked, queued) = (theirs.stack.len(), theirs.queue.len());
        if stacked + queued == 0 || (stacked + queued == 1 && !takes_lone()) {
            return None;
        }
        let own = self.own(priority);
        let job = match (queued, stacked) {
            (1.., _) => settled(|| {
                theirs
                    .queue
                    .steal_batch_with_limit_and_pop(&own.queue, BATCH)
            }),
            (0, FLAT_STACK..) => settled(|| theirs.stack.steal_batch_and_pop(&own.stack)),
            (0, _) => settled(|| theirs.stack.steal()),
        }?;
        // For those that came with it, and those that are left.
        if stacked + queued > 1 || !own.queue.is_empty() {
            self.pool.announce(priority);
        }
        Some(job)
    }
}

/// Repeats a steal until no other thread gets in its way.
fn settled<T>(steal: impl FnMut() -> Steal<T>) -> Option<T> {
    iter::repeat_with(steal)
        .find(|attempt| !attempt.is_retry())?
        .success()
}

pub(super) fn spin(times: u32) {
    (0..times).for_each(|_| std::hint::spin_loop());
}
