//! The ready tasks: for each priority an injector, and a stack and a queue on each worker.
//!
//! Every ready task is where any worker can steal it, so a worker that blocks strands none.

pub(super) mod local;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crossbeam_deque::{Injector, Stealer};
use crossbeam_utils::CachePadded;

use super::idle::{Idle, PRIORITIES};
use crate::mailbox::Address;
use crate::raw::Attributes;

/// A deque that has been this long has a buffer that is worth shrinking.
const LONG_DEQUE: usize = 4096;

#[inline(always)]
pub(super) fn default_priority() -> u8 {
    Attributes::default().priority
}

/// What the queues need to know of a task. They cannot name its type, which refers to them.
pub(super) trait Queued {
    /// Takes in any call of `set_priority`, and returns the priority to queue the task at.
    fn update_priority(&self) -> u8;

    /// Whether the task is to be cancelled or failed in place of its next poll.
    fn must_end(&self) -> bool;
}

/// What every thread sees of the queues. It is freed when the last worker ends.
pub(super) struct Queues<T> {
    /// These are boxed because a weak reference keeps the memory of this struct itself.
    levels: Box<[OnceLock<Arc<Level<T>>>; PRIORITIES]>,
    idle: Idle,
    /// A worker sleeps in its executor, so these are how it is woken.
    executors: Box<[OnceLock<Address>]>,
}

/// The tasks of one priority.
struct Level<T> {
    /// This holds the tasks that became ready on threads outside the pool.
    injector: Injector<T>,
    workers: Box<[OnceLock<Arc<Stealers<T>>>]>,
}

/// The other workers' end of one worker's deques.
struct Stealers<T> {
    stack: Stealer<T>,
    queue: Stealer<T>,
    /// How often the owner has looked for a task of this priority. If the count stands still, the
    /// owner is blocked or busy with a higher priority, and is not coming back soon for these.
    picks: CachePadded<AtomicU32>,
    /// Whether a thief has found the deques long. Only their owner's pops shrink their buffers.
    may_be_oversized: AtomicBool,
}

impl<T> Stealers<T> {
    /// How many tasks the stack and the queue have, for a thief that is about to take some.
    fn lengths(&self) -> (usize, usize) {
        let (stacked, queued) = (self.stack.len(), self.queue.len());
        if stacked + queued >= LONG_DEQUE && !self.may_be_oversized.load(Relaxed) {
            self.may_be_oversized.store(true, Relaxed);
        }
        (stacked, queued)
    }
}

impl<T: Queued> Queues<T> {
    pub fn new(workers: usize) -> Self {
        Self {
            levels: Box::new(std::array::from_fn(|_| OnceLock::new())),
            idle: Idle::default(),
            executors: (0..workers).map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline]
    fn level(&self, priority: u8) -> &Arc<Level<T>> {
        self.levels[usize::from(priority)].get_or_init(|| {
            Arc::new(Level {
                injector: Injector::new(),
                workers: self.executors.iter().map(|_| OnceLock::new()).collect(),
            })
        })
    }

    fn has_tasks_at(&self, priority: u8) -> bool {
        let level = self.level(priority);
        let mut all = level.workers.iter().filter_map(OnceLock::get);
        !level.injector.is_empty() || all.any(|it| !it.stack.is_empty() || !it.queue.is_empty())
    }

    /// Queues a task from a thread that is not one of the workers.
    pub fn inject(&self, task: T) {
        let priority = task.update_priority();
        self.level(priority).injector.push(task);
        self.notify(priority);
    }

    #[inline]
    fn notify(&self, priority: u8) {
        if let Some(worker) = self.idle.notify(priority) {
            self.wake_worker(worker);
        }
    }

    #[cold]
    pub fn wake_worker(&self, worker: usize) {
        self.executors[worker].get().inspect(|it| it.unpark());
    }
}
