//! The ready tasks: for each priority an inbox, and a stack and a queue on each worker.
//!
//! Every ready task is where any worker can take it, so one that blocks strands none.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{array, iter};

use crossbeam_deque::{Injector, Steal, Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;

use super::job::Job;
use super::signals::{PRIORITIES, Signals, Summons};
use crate::mailbox::Address;
use crate::raw::Standing;

/// One pick in this many, at each priority, serves what a worker's own newest tasks could starve.
const TURN: u32 = 61;
/// A stack this deep holds a flat batch rather than a tree, whose oldest task is plenty to take.
const FLAT_STACK: usize = 256;
/// A deque that has been this long has a buffer that is worth shrinking.
const LONG_DEQUE: usize = 4096;

/// The most tasks that move between two queues at once.
const BATCH: usize = 256;
/// A worker that needs more tasks this few picks after it last took some is on the heels of whoever
/// makes them, and costs that thread a cache miss for each. So it first lets some pile up.
const ON_THE_HEELS: u32 = 128;
const PILE_UP_SPINS: u32 = 128;

/// What every thread sees of the queues. It is freed when the last worker ends.
pub(super) struct Queues {
    /// These are boxed because a weak reference keeps the memory of this struct itself.
    levels: Box<[OnceLock<Arc<Level>>; PRIORITIES]>,
    pub signals: Signals,
    /// Each worker's executor, which sleeps on its mailbox.
    executors: Box<[OnceLock<Address>]>,
}

/// The tasks of one priority.
struct Level {
    /// Those that became ready outside the workers.
    inbox: Injector<Job>,
    held: Box<[OnceLock<Arc<Held>>]>,
}

/// The other workers' end of an [`Own`].
struct Held {
    stack: Stealer<Job>,
    queue: Stealer<Job>,
    /// How often the owner has looked for a task of this priority. If the count stands still, the
    /// owner is blocked or busy with a higher priority, and is not coming back soon for these.
    picks: CachePadded<AtomicU32>,
    /// Whether a thief has found the deques long. Only their owner's pops shrink their buffers.
    may_be_oversized: AtomicBool,
}

impl Queues {
    pub fn new(workers: usize) -> Self {
        Self {
            levels: Box::new(array::from_fn(|_| OnceLock::new())),
            signals: Signals::default(),
            executors: (0..workers).map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline]
    fn level(&self, priority: u8) -> &Arc<Level> {
        self.levels[usize::from(priority)].get_or_init(|| {
            Arc::new(Level {
                inbox: Injector::new(),
                held: self.executors.iter().map(|_| OnceLock::new()).collect(),
            })
        })
    }

    fn has_tasks_at(&self, priority: u8) -> bool {
        let level = self.level(priority);
        let mut held = level.held.iter().filter_map(OnceLock::get);
        !level.inbox.is_empty() || held.any(|held| !held.stack.is_empty() || !held.queue.is_empty())
    }

    pub fn has_tasks(&self) -> bool {
        let mut marked = self.signals.marked();
        marked.any(|priority| self.has_tasks_at(priority))
    }

    /// Queues a task from a thread that is not one of the workers.
    pub fn inject(&self, job: Job) {
        let priority = job.metadata().update_priority();
        self.level(priority).inbox.push(job);
        self.announce(priority);
    }

    #[inline]
    fn announce(&self, priority: u8) {
        self.rouse(self.signals.announce(priority));
    }

    #[inline]
    pub fn rouse(&self, summons: Option<Summons>) {
        if let Some(Summons(worker)) = summons {
            self.rouse_worker(worker);
        }
    }

    #[cold]
    fn rouse_worker(&self, worker: usize) {
        if let Some(executor) = self.executors[worker].get() {
            executor.rouse();
        }
    }

    pub fn rouse_all(&self) {
        (0..self.executors.len()).for_each(|worker| self.rouse_worker(worker));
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
    priority: u8,
    stack: Deque<Job>,
    queue: Deque<Job>,
    level: Arc<Level>,
    held: Arc<Held>,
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

impl Own {
    fn new(queues: &Queues, worker: usize, priority: u8) -> Self {
        let (stack, queue) = (Deque::new_lifo(), Deque::new_fifo());
        let level = Arc::clone(queues.level(priority));
        let held = Arc::new(Held {
            stack: stack.stealer(),
            queue: queue.stealer(),
            picks: CachePadded::default(),
            may_be_oversized: AtomicBool::new(false),
        });
        level.held[worker].get_or_init(|| Arc::clone(&held));
        Self {
            priority,
            stack,
            queue,
            picks_seen: level.held.iter().map(|_| Cell::new(0)).collect(),
            level,
            held,
            until_turn: Cell::new(TURN),
            until_rescue: Cell::new(TURN),
            last_victim: Cell::new(worker),
            refilled_at: Cell::new(None),
        }
    }

    #[inline(always)]
    fn pop(&self) -> Option<Job> {
        let deque = if self.stack.is_empty() {
            &self.queue
        } else {
            &self.stack
        };
        deque.pop()
    }

    /// Each other worker that has used this priority, once, going on from the last that was tried.
    fn victims(&self) -> impl Iterator<Item = (usize, &Held)> {
        let workers = self.picks_seen.len();
        let next = move || {
            self.last_victim.update(|last| (last + 1) % workers);
            self.last_victim.get()
        };
        iter::repeat_with(next).take(workers).filter_map(|victim| {
            let held = self.level.held[victim].get()?;
            (!Arc::ptr_eq(held, &self.held)).then_some((victim, &**held))
        })
    }

    fn is_stuck(&self, (victim, theirs): (usize, &Held)) -> bool {
        let picks = theirs.picks.load(Relaxed);
        self.picks_seen[victim].replace(picks) == picks
    }
}

impl Held {
    /// How many tasks the stack and the queue have, for a thief that is about to take some.
    fn lengths(&self) -> (usize, usize) {
        let (stacked, queued) = (self.stack.len(), self.queue.len());
        if stacked + queued >= LONG_DEQUE && !self.may_be_oversized.load(Relaxed) {
            self.may_be_oversized.store(true, Relaxed);
        }
        (stacked, queued)
    }
}

/// One worker's end of the queues.
pub(super) struct Local {
    pub all: Arc<Queues>,
    pub index: usize,
    /// The default priority's, kept apart so that a predicted branch finds it before any load has.
    usual: Own,
    levels: [OnceCell<Box<Own>>; PRIORITIES],
    /// The priorities for which this worker has deques.
    used: RefCell<Vec<u8>>,
}

impl Local {
    pub fn new(all: Arc<Queues>, index: usize, executor: Address) -> Self {
        all.executors[index].get_or_init(|| executor);
        let usual = Own::new(&all, index, Standing::default().priority);
        Self {
            all,
            index,
            used: RefCell::new(vec![usual.priority]),
            usual,
            levels: array::from_fn(|_| OnceCell::new()),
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
        self.levels[usize::from(priority)].get_or_init(|| {
            self.used.borrow_mut().push(priority);
            Box::new(Own::new(&self.all, self.index, priority))
        })
    }

    #[inline(always)]
    pub fn push(&self, job: Job, spot: Spot) {
        let priority = job.metadata().update_priority();
        let own = self.own(priority);
        if spot == Spot::Last && !own.level.inbox.is_empty() {
            self.admit(own);
        }
        let deque = if spot == Spot::Next {
            &own.stack
        } else {
            &own.queue
        };
        deque.push(job);
        self.all.announce(priority);
    }

    /// Moves some tasks from the inbox to the back of this worker's queue.
    #[inline(never)]
    fn admit(&self, own: &Own) {
        let inbox = &own.level.inbox;
        if !inbox.is_empty()
            && settled(|| inbox.steal_batch_with_limit(&own.queue, BATCH)).is_some()
        {
            // For a moment they were in no queue, and a worker may have gone to sleep.
            self.all.announce(own.priority);
        }
    }

    /// The next task to run. It may leave a lone task to a worker that seems about to take it.
    /// It calls `maintain` once in a turn's picks.
    #[inline(always)]
    pub fn pick(&self, maintain: &impl Fn()) -> Option<Job> {
        let own = self.own(self.all.signals.highest()?);
        self.pick_at(own, maintain)
            .or_else(|| self.pick_elsewhere(own, maintain))
    }

    /// Each priority counts its own picks, so that those of another cannot use up its turns.
    #[inline(always)]
    fn pick_at(&self, own: &Own, maintain: &impl Fn()) -> Option<Job> {
        let picks = &own.held.picks;
        picks.store(picks.load(Relaxed).wrapping_add(1), Relaxed);
        own.until_turn.update(|left| left - 1);
        if own.until_turn.get() == 0
            && let Some(job) = self.pick_overdue(own, maintain)
        {
            return Some(job);
        }
        own.pop()
    }

    #[inline(never)]
    fn pick_overdue(&self, own: &Own, maintain: &impl Fn()) -> Option<Job> {
        own.until_turn.set(TURN);
        maintain();
        self.admit(own);
        own.until_rescue.update(|left| left.saturating_sub(1));
        // Each rescue in the middle of a tree starts another subtree, so there they are rarer.
        let may_rescue = own.stack.len() <= 1 || own.until_rescue.get() == 0;
        let rescued = may_rescue.then(|| self.rescue(own)).flatten();
        rescued.or_else(|| own.queue.pop())
    }

    /// Takes a task from the next worker, if that one is stuck.
    fn rescue(&self, own: &Own) -> Option<Job> {
        own.until_rescue.set(TURN);
        let victim = own.victims().next()?;
        own.is_stuck(victim)
            .then(|| self.steal(own, victim.1, || true))?
    }

    /// Goes on from a priority at which this worker holds no task.
    #[inline(never)]
    fn pick_elsewhere<'a>(&'a self, mut own: &'a Own, maintain: &impl Fn()) -> Option<Job> {
        let all = &*self.all;
        loop {
            // The lowest mark stays, so a pool with one priority never writes to the marks.
            if all.signals.marked().next() != Some(own.priority) {
                if let Some(job) = self.refill(own, |_| true) {
                    return Some(job);
                }
                let has_tasks = || all.has_tasks_at(own.priority);
                all.rouse(all.signals.unmark(own.priority, has_tasks));
            } else if all.signals.highest() == Some(own.priority) {
                return self.refill_gently(own);
            }
            own = self.own(all.signals.highest()?);
            if let Some(job) = self.pick_at(own, maintain) {
                return Some(job);
            }
        }
    }

    /// For a worker that has nothing else to do, and so can afford to stay out of others' way.
    fn refill_gently(&self, own: &Own) -> Option<Job> {
        let picks = own.held.picks.load(Relaxed);
        let refilled_at = own.refilled_at.take();
        if refilled_at.is_some_and(|then| picks.wrapping_sub(then) < ON_THE_HEELS) {
            spin(PILE_UP_SPINS);
        }
        let job = self.refill(own, |victim| own.is_stuck(victim))?;
        own.refilled_at.set(Some(picks));
        Some(job)
    }

    fn refill(&self, own: &Own, takes_lone: impl Fn((usize, &Held)) -> bool) -> Option<Job> {
        self.admit(own);
        own.queue.pop().or_else(|| {
            own.victims()
                .find_map(|victim| self.steal(own, victim.1, || takes_lone(victim)))
        })
    }

    /// Every task that is queued anywhere, whatever the marks say.
    pub fn take_leftovers(&self) -> impl Iterator<Item = Job> {
        let is_used = |&priority: &u8| self.all.levels[usize::from(priority)].get().is_some();
        (0..=u8::MAX).filter(is_used).flat_map(move |priority| {
            let own = self.own(priority);
            iter::from_fn(move || own.pop().or_else(|| self.refill(own, |_| true)))
        })
    }

    /// Takes the oldest of another worker's tasks. Two tasks that wake each other in turn are faster
    /// on one worker, so a lone one is taken only if `takes_lone` says so.
    fn steal(&self, own: &Own, theirs: &Held, takes_lone: impl Fn() -> bool) -> Option<Job> {
        let (stacked, queued) = theirs.lengths();
        if stacked + queued == 0 || (stacked + queued == 1 && !takes_lone()) {
            return None;
        }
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
            self.all.announce(own.priority);
        }
        Some(job)
    }

    /// Moves each task to the queue of its present priority, or of the highest if it is to end
    /// unpolled. It takes in this worker's tasks, the inboxes' and those of stuck workers, keeps the
    /// order of those that stay, and returns how many it saw.
    pub fn sweep(&self) -> usize {
        let (mut seen, mut moved) = (0, Vec::new());
        for priority in self.all.signals.marked() {
            let own = self.own(priority);
            let (mut stack, mut queue) = (Vec::new(), Vec::from_iter(from_deque(&own.queue)));
            for (_, theirs) in own.victims().filter(|&victim| own.is_stuck(victim)) {
                let (stacked, queued) = theirs.lengths();
                stack.extend(stolen(|| theirs.stack.steal()).take(stacked));
                queue.extend(stolen(|| theirs.queue.steal()).take(queued));
            }
            stack.extend(Vec::from_iter(from_deque(&own.stack)).into_iter().rev());
            queue.extend(stolen(|| own.level.inbox.steal()).take(own.level.inbox.len()));
            seen += stack.len() + queue.len();
            for (jobs, deque) in [(stack, &own.stack), (queue, &own.queue)] {
                for job in jobs {
                    match job.metadata() {
                        task if task.must_end() => moved.push((u8::MAX, job)),
                        task if task.update_priority() == priority => deque.push(job),
                        task => moved.push((task.update_priority(), job)),
                    }
                }
            }
            if !own.stack.is_empty() || !own.queue.is_empty() {
                self.all.announce(priority);
            }
        }
        for (priority, job) in moved {
            self.own(priority).queue.push(job);
            self.all.announce(priority);
        }
        seen
    }

    /// Shrinks the deques that thieves have emptied. A deque halves its buffer only in a pop that
    /// finds tasks, so this pushes and pops what `filler` makes, which must do nothing if stolen.
    pub fn shrink(&self, filler: impl Fn() -> Job) {
        for &priority in self.used.borrow().iter() {
            let own = self.own(priority);
            let is_oversized = &own.held.may_be_oversized;
            if !is_oversized.load(Relaxed) || own.stack.len() + own.queue.len() >= BATCH {
                continue;
            }
            is_oversized.store(false, Relaxed);
            for deque in [&own.stack, &own.queue] {
                let mut jobs = Vec::from_iter(from_deque(deque));
                for _ in 0..u32::BITS {
                    deque.push(filler());
                    deque.push(filler());
                    from_deque(deque).for_each(drop);
                }
                if std::ptr::eq(deque, &own.stack) {
                    jobs.reverse();
                }
                jobs.into_iter().for_each(|job| deque.push(job));
            }
            self.all.announce(priority);
        }
    }
}

fn from_deque(deque: &Deque<Job>) -> impl Iterator<Item = Job> {
    iter::from_fn(|| deque.pop())
}

fn stolen(steal: impl Fn() -> Steal<Job>) -> impl Iterator<Item = Job> {
    iter::from_fn(move || settled(&steal))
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
