//! One worker's end of the queues: where it pushes, and which task it pops or steals next.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, iter};

use crossbeam_deque::{Steal, Worker as Deque};

use super::{LONG_DEQUE, Level, Queued, Queues, Stealers, default_priority};
use crate::mailbox::Address;
use crate::pool::idle::PRIORITIES;
use crate::pool::sweep::SweepTimer;

/// One pick in this many, at each priority, serves what a worker's own newest tasks could starve.
const FAIR_PICK_INTERVAL: u32 = 61;
/// A stack this deep holds a flat batch of tasks, so a thief takes many. From a shallower one it
/// takes only the oldest, which is probably the root of a large subtree.
const FLAT_STACK: usize = 256;
/// At most this many tasks move between two queues at once.
const BATCH: usize = 256;
/// A worker that runs dry within this many picks of its last steal is keeping pace with a producer,
/// and costs that thread a cache miss for each task. So it first spins to let some tasks pile up.
const BACK_OFF_PICKS: u32 = 128;
const BACK_OFF_SPINS: u32 = 128;
/// A searching worker spins this long before each look. Each look costs a busy worker a cache miss,
/// and sleeping instead would cost it a system call.
const SEARCH_SPINS: [u32; 6] = [16, 32, 64, 128, 256, 512];

/// Where a worker puts a task among its own.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::pool) enum Position {
    Stack,
    Queue,
    /// In the queue, and also behind the tasks that wait in the injector.
    Last,
}

/// The tasks of one priority that a worker holds.
struct Deques<T> {
    priority: u8,
    stack: Deque<T>,
    queue: Deque<T>,
    level: Arc<Level<T>>,
    stealers: Arc<Stealers<T>>,
    picks_until_fair: Cell<u32>,
    fair_picks_until_steal: Cell<u32>,
    /// This holds each worker's count of picks as this worker last read it.
    picks_seen: Box<[Cell<u32>]>,
    last_victim: Cell<usize>,
    /// This worker's count of picks when it last looked elsewhere, if it found a task then.
    refilled_at: Cell<Option<u32>>,
}

impl<T: Queued> Deques<T> {
    fn new(queues: &Queues<T>, worker: usize, priority: u8) -> Self {
        let (stack, queue) = (Deque::new_lifo(), Deque::new_fifo());
        let level = Arc::clone(queues.level(priority));
        let stealers = Stealers {
            stack: stack.stealer(),
            queue: queue.stealer(),
            picks: Default::default(),
            may_be_oversized: false.into(),
        };
        Self {
            priority,
            stack,
            queue,
            stealers: Arc::clone(level.workers[worker].get_or_init(|| stealers.into())),
            picks_seen: level.workers.iter().map(|_| Cell::new(0)).collect(),
            level,
            picks_until_fair: Cell::new(FAIR_PICK_INTERVAL),
            fair_picks_until_steal: Cell::new(FAIR_PICK_INTERVAL),
            last_victim: Cell::new(worker),
            refilled_at: Cell::new(None),
        }
    }

    #[inline(always)]
    fn pop(&self) -> Option<T> {
        let has_stack = !self.stack.is_empty();
        if has_stack { &self.stack } else { &self.queue }.pop()
    }

    /// Each other worker that has used this priority, once, going on from the last that was tried.
    fn victims(&self) -> impl Iterator<Item = (usize, &Stealers<T>)> {
        let workers = self.picks_seen.len();
        (0..workers).filter_map(move |_| {
            let victim = (self.last_victim.get() + 1) % workers;
            self.last_victim.set(victim);
            let theirs = self.level.workers[victim].get()?;
            (!Arc::ptr_eq(theirs, &self.stealers)).then_some((victim, &**theirs))
        })
    }

    /// Whether `victim` has not looked at this priority since this was last asked.
    fn is_stuck(&self, victim: usize, theirs: &Stealers<T>) -> bool {
        let picks = theirs.picks.load(Relaxed);
        self.picks_seen[victim].replace(picks) == picks
    }
}

pub(in crate::pool) struct LocalQueues<T> {
    all: Arc<Queues<T>>,
    worker: usize,
    /// The default priority is kept apart, so that reaching it takes a predicted branch and no load.
    default: Deques<T>,
    others: [OnceCell<Box<Deques<T>>>; PRIORITIES],
    /// This lists the priorities for which this worker has deques.
    used: RefCell<Vec<u8>>,
    is_searching: Cell<bool>,
    sweep_timer: SweepTimer,
    /// This makes a task that does nothing, for [`shrink`](Self::shrink).
    make_filler: Box<dyn Fn() -> T>,
}

impl<T: Queued> LocalQueues<T> {
    pub fn new(
        all: Arc<Queues<T>>,
        worker: usize,
        executor: Address,
        make_filler: Box<dyn Fn() -> T>,
    ) -> Self {
        all.executors[worker].get_or_init(|| executor);
        Self {
            default: Deques::new(&all, worker, default_priority()),
            all,
            worker,
            others: array::from_fn(|_| OnceCell::new()),
            used: RefCell::new(vec![default_priority()]),
            is_searching: Cell::new(false),
            sweep_timer: SweepTimer::default(),
            make_filler,
        }
    }

    #[inline(always)]
    fn deques(&self, priority: u8) -> &Deques<T> {
        if priority == default_priority() {
            return &self.default;
        }
        self.other_deques(priority)
    }

    #[inline(never)]
    fn other_deques(&self, priority: u8) -> &Deques<T> {
        self.others[usize::from(priority)].get_or_init(|| {
            self.used.borrow_mut().push(priority);
            Box::new(Deques::new(&self.all, self.worker, priority))
        })
    }

    #[inline(always)]
    pub fn push(&self, task: T, position: Position) {
        let priority = task.update_priority();
        let own = self.deques(priority);
        if position == Position::Last && !own.level.injector.is_empty() {
            self.take_injected(own);
        }
        let on_stack = position == Position::Stack;
        if on_stack { &own.stack } else { &own.queue }.push(task);
        self.all.notify(priority);
    }

    /// Moves some tasks from the injector to the back of this worker's queue.
    #[inline(never)]
    fn take_injected(&self, own: &Deques<T>) {
        let injector = &own.level.injector;
        let steal = || injector.steal_batch_with_limit(&own.queue, BATCH);
        if !injector.is_empty() && retry(steal).is_some() {
            // For a moment the tasks were in no queue, and a worker may have gone to sleep.
            self.all.notify(own.priority);
        }
    }

    /// The next task to run. It may leave a lone task to a worker that seems about to take it.
    #[inline(always)]
    pub fn pick(&self) -> Option<T> {
        let own = self.deques(self.all.idle.highest()?);
        self.pick_at(own).or_else(|| self.pick_elsewhere(own))
    }

    /// Each priority counts its own picks, so that another priority cannot use up its fair ones.
    #[inline(always)]
    fn pick_at(&self, own: &Deques<T>) -> Option<T> {
        let picks = &own.stealers.picks;
        picks.store(picks.load(Relaxed).wrapping_add(1), Relaxed);
        own.picks_until_fair.update(|left| left - 1);
        if own.picks_until_fair.get() == 0 {
            return self.pick_fairly(own);
        }
        own.pop()
    }

    /// Serves the injector, a stuck worker's tasks, and the queue behind the stack.
    #[inline(never)]
    fn pick_fairly(&self, own: &Deques<T>) -> Option<T> {
        own.picks_until_fair.set(FAIR_PICK_INTERVAL);
        self.maintain();
        self.take_injected(own);
        own.fair_picks_until_steal.update(|left| left - 1);
        // Each steal in the middle of a tree starts another subtree, and each into a long queue
        // scatters tasks that lie together in memory. So there they are rarer.
        let is_light = own.stack.len() <= 1 && own.queue.len() < LONG_DEQUE;
        if is_light || own.fair_picks_until_steal.get() == 0 {
            own.fair_picks_until_steal.set(FAIR_PICK_INTERVAL);
            if let Some((victim, theirs)) = own.victims().next()
                && own.is_stuck(victim, theirs)
                && let Some(task) = self.steal(own, theirs, || true)
            {
                return Some(task);
            }
        }
        own.queue.pop().or_else(|| own.stack.pop())
    }

    /// Goes on from a priority at which this worker holds no task.
    #[inline(never)]
    fn pick_elsewhere<'a>(&'a self, mut own: &'a Deques<T>) -> Option<T> {
        let (all, idle) = (&*self.all, &self.all.idle);
        loop {
            // The lowest mark stays, so a pool with one priority never writes to the marks.
            if idle.marked().next() != Some(own.priority) {
                if let Some(task) = self.refill(own, true) {
                    return Some(task);
                }
                let sleeper = idle.unmark(own.priority, || all.has_tasks_at(own.priority));
                sleeper.inspect(|&worker| all.wake_worker(worker));
            } else if idle.highest() == Some(own.priority) {
                return self.refill_with_back_off(own);
            }
            own = self.deques(idle.highest()?);
            if let Some(task) = self.pick_at(own) {
                return Some(task);
            }
        }
    }

    /// A worker that has nothing else to do can afford to stay out of the others' way.
    fn refill_with_back_off(&self, own: &Deques<T>) -> Option<T> {
        let (picks, refilled_at) = (own.stealers.picks.load(Relaxed), own.refilled_at.take());
        if refilled_at.is_some_and(|then| picks.wrapping_sub(then) < BACK_OFF_PICKS) {
            spin(BACK_OFF_SPINS);
        }
        self.refill(own, false)
            .inspect(|_| own.refilled_at.set(Some(picks)))
    }

    /// Takes tasks from the injector, or else from another worker. Two tasks that wake each other are
    /// faster on one worker, so it leaves a lone task alone unless its worker is stuck or `is_urgent`.
    fn refill(&self, own: &Deques<T>, is_urgent: bool) -> Option<T> {
        self.take_injected(own);
        let steal = |(victim, theirs)| {
            self.steal(own, theirs, || is_urgent || own.is_stuck(victim, theirs))
        };
        own.queue.pop().or_else(|| own.victims().find_map(steal))
    }

    /// Takes the oldest of another worker's tasks, but its only one just if `takes_lone` says so.
    fn steal(
        &self,
        own: &Deques<T>,
        theirs: &Stealers<T>,
        takes_lone: impl Fn() -> bool,
    ) -> Option<T> {
        let (stacked, queued) = theirs.lengths();
        let Stealers { stack, queue, .. } = theirs;
        let task = match (queued, stacked) {
            (0, 0) => None,
            (0, 1) | (1, 0) if !takes_lone() => None,
            (1.., _) => retry(|| queue.steal_batch_with_limit_and_pop(&own.queue, BATCH)),
            (0, FLAT_STACK..) => retry(|| stack.steal_batch_and_pop(&own.stack)),
            (0, _) => retry(|| stack.steal()),
        }?;
        // Another worker should take the tasks that came with this one, or those that are left.
        if stacked + queued > 1 || !own.queue.is_empty() {
            self.all.notify(own.priority);
        }
        Some(task)
    }

    /// Takes any task that is queued anywhere, whatever the marks say, until there is none.
    pub fn drain(&self) -> impl Iterator<Item = T> {
        let is_used = |&priority: &u8| self.all.levels[usize::from(priority)].get().is_some();
        (0..=u8::MAX).filter(is_used).flat_map(move |priority| {
            let own = self.deques(priority);
            iter::from_fn(move || own.pop().or_else(|| self.refill(own, true)))
        })
    }

    pub fn has_tasks_anywhere(&self) -> bool {
        self.all.idle.marked().any(|it| self.all.has_tasks_at(it))
    }

    /// Calls `look` for a short while, until it answers, unless another worker is searching already.
    /// The caller must then call [`stop_search`](Self::stop_search).
    pub fn search(&self, may_go_on: impl Fn() -> bool, look: impl Fn() -> Option<T>) -> Option<T> {
        if !may_go_on() || !(self.is_searching.get() || self.all.idle.try_start_search()) {
            return None;
        }
        self.is_searching.set(true);
        let pauses = SEARCH_SPINS.into_iter().take_while(|_| may_go_on());
        pauses.map(spin).find_map(|()| look())
    }

    #[inline]
    pub fn stop_search(&self) {
        if self.is_searching.get() {
            self.is_searching.set(false);
            let sleeper = self.all.idle.stop_search(|| self.has_tasks_anywhere());
            sleeper.inspect(|&worker| self.all.wake_worker(worker));
        }
    }

    /// Counts this worker as asleep. It must look for tasks once more before it sleeps.
    pub fn start_sleep(&self) {
        self.all.idle.start_sleep(self.worker);
    }

    /// Tells whether this worker was woken to search.
    pub fn stop_sleep(&self) -> bool {
        self.is_searching.set(self.all.idle.stop_sleep(self.worker));
        self.is_searching.get()
    }

    /// Some queued task may now be in the wrong queue.
    #[cold]
    pub fn sweep_soon(&self) {
        self.sweep_timer.restart();
        self.sweep_timer.run_if_due(|| self.sweep());
    }

    pub fn maintain(&self) {
        self.sweep_timer.run_if_due(|| self.sweep());
        for &priority in self.used.borrow().iter() {
            self.shrink(self.deques(priority));
        }
    }

    /// Moves each task to the queue of its present priority, or of the highest if it is to end
    /// unpolled. It takes in this worker's tasks, the injectors' and those of stuck workers, keeps the
    /// order of those that stay, and returns how many it saw.
    fn sweep(&self) -> usize {
        let (mut seen, mut moved) = (0, Vec::new());
        for priority in self.all.idle.marked() {
            let own = self.deques(priority);
            let mut queue = pop_all(&own.queue);
            for (_, theirs) in own
                .victims()
                .filter(|&(it, theirs)| own.is_stuck(it, theirs))
            {
                let (stacked, queued) = theirs.lengths();
                // Under this worker's own stack, no fair pick would ever reach them.
                queue.extend((0..stacked).map_while(|_| retry(|| theirs.stack.steal())));
                queue.extend((0..queued).map_while(|_| retry(|| theirs.queue.steal())));
            }
            let injector = &own.level.injector;
            let stack: Vec<_> = pop_all(&own.stack).into_iter().rev().collect();
            queue.extend((0..injector.len()).map_while(|_| retry(|| injector.steal())));
            seen += stack.len() + queue.len();
            for (tasks, deque) in [(stack, &own.stack), (queue, &own.queue)] {
                for task in tasks {
                    match task.update_priority() {
                        _ if task.must_end() => moved.push((u8::MAX, task)),
                        new if new != priority => moved.push((new, task)),
                        _ => deque.push(task),
                    }
                }
            }
            if !own.stack.is_empty() || !own.queue.is_empty() {
                self.all.notify(priority);
            }
        }
        for (priority, task) in moved {
            self.deques(priority).queue.push(task);
            self.all.notify(priority);
        }
        seen
    }

    /// Shrinks deques that thieves have emptied. A deque halves its buffer only in a pop that finds
    /// tasks, so this pushes and pops fillers, which do no harm if they are stolen.
    fn shrink(&self, own: &Deques<T>) {
        let is_oversized = &own.stealers.may_be_oversized;
        if !is_oversized.load(Relaxed) || own.stack.len() + own.queue.len() >= BATCH {
            return;
        }
        is_oversized.store(false, Relaxed);
        let (stacked, queued) = (pop_all(&own.stack), pop_all(&own.queue));
        for deque in [[&own.stack, &own.queue]; u32::BITS as usize].as_flattened() {
            deque.push((self.make_filler)());
            deque.push((self.make_filler)());
            pop_all(deque);
        }
        stacked.into_iter().rev().for_each(|it| own.stack.push(it));
        queued.into_iter().for_each(|it| own.queue.push(it));
        self.all.notify(own.priority);
    }
}

fn pop_all<T>(deque: &Deque<T>) -> Vec<T> {
    iter::from_fn(|| deque.pop()).collect()
}

/// Repeats a steal until no other thread gets in its way.
fn retry<T>(steal: impl FnMut() -> Steal<T>) -> Option<T> {
    iter::repeat_with(steal)
        .find(|it| !it.is_retry())?
        .success()
}

fn spin(times: u32) {
    (0..times).for_each(|_| std::hint::spin_loop());
}
