//! How workers learn that there is work: which priorities have any, and who must be woken for it.
//!
//! Each rule here pairs two threads that write, fence and then read what the other wrote, so that at
//! least one of them sees the other:
//!
//! | One side | The other |
//! |---|---|
//! | queues a task, then calls `notify` | `start_sleep`, then looks at the queues |
//! | queues a task, then calls `notify` | `stop_search`, which looks at the queues |
//! | queues a task, then calls `notify` | `unmark`, which looks at that priority's queues |
//!
//! While any worker searches, a new task wakes nobody. The last to stop searching wakes the next.
//! A method that returns a worker has counted it as searching, and its caller must wake that worker.

#[cfg(not(all(test, fred_loom)))]
use std::sync;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::base::IgnorePoison;
use crossbeam_utils::CachePadded;
#[cfg(all(test, fred_loom))]
use loom::sync;
use sync::atomic::{AtomicUsize, fence};
use sync::{Mutex, MutexGuard};

pub(super) const PRIORITIES: usize = 256;
const WORD: usize = usize::BITS as usize;

/// `Idle::counts` has the sleeping workers in its low half and the searching ones in its high half.
const SLEEPER: usize = 1;
const SEARCHER: usize = 1 << (WORD / 2);
pub(super) const MAX_WORKERS: usize = u16::MAX as usize;

#[derive(Default)]
pub(super) struct Idle {
    /// A priority is marked here if it may have a ready task.
    marks: CachePadded<[AtomicUsize; PRIORITIES / WORD]>,
    counts: CachePadded<AtomicUsize>,
    sleepers: Mutex<Vec<usize>>,
}

impl Idle {
    fn sleepers(&self) -> MutexGuard<'_, Vec<usize>> {
        self.sleepers.lock().ignore_poison()
    }

    #[inline]
    fn mark_of(&self, priority: u8) -> (&AtomicUsize, usize) {
        let priority = usize::from(priority);
        (&self.marks[priority / WORD], 1 << (priority % WORD))
    }

    /// Tells of a task that has just been queued.
    #[inline]
    #[must_use]
    pub fn notify(&self, priority: u8) -> Option<usize> {
        fence(SeqCst);
        let (word, bit) = self.mark_of(priority);
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, Relaxed);
            fence(SeqCst);
        }
        self.needs_searcher().then(|| self.choose_sleeper())?
    }

    /// The highest priority that may have a ready task.
    #[inline]
    pub fn highest(&self) -> Option<u8> {
        self.marks.iter().enumerate().rev().find_map(|(at, word)| {
            let bit = word.load(Relaxed).checked_ilog2()?;
            Some((at * WORD) as u8 + bit as u8)
        })
    }

    /// Every priority that may have a ready task, lowest first.
    pub fn marked(&self) -> impl Iterator<Item = u8> {
        self.marks.iter().enumerate().flat_map(|(at, word)| {
            let mut bits = word.load(Relaxed);
            std::iter::from_fn(move || {
                let bit = (bits != 0).then(|| bits.trailing_zeros())?;
                bits &= bits - 1;
                Some((at * WORD) as u8 + bit as u8)
            })
        })
    }

    /// Clears the mark of a priority that seemed to have no task, unless it `has_tasks` after all.
    #[must_use]
    pub fn unmark(&self, priority: u8, has_tasks: impl FnOnce() -> bool) -> Option<usize> {
        let (word, bit) = self.mark_of(priority);
        word.fetch_and(!bit, Relaxed);
        fence(SeqCst);
        has_tasks().then(|| self.notify(priority))?
    }

    #[inline]
    fn needs_searcher(&self) -> bool {
        (SLEEPER..SEARCHER).contains(&self.counts.load(Relaxed))
    }

    #[cold]
    fn choose_sleeper(&self) -> Option<usize> {
        let mut sleepers = self.sleepers();
        // The worker that fell asleep last has the warmest cache.
        let sleeper = self.needs_searcher().then(|| sleepers.pop())??;
        self.counts.fetch_add(SEARCHER - SLEEPER, Relaxed);
        Some(sleeper)
    }

    /// Counts the caller as a searcher, if there is no other. It must run no task until it stops.
    pub fn try_start_search(&self) -> bool {
        let join = |counts| (counts < SEARCHER).then_some(counts + SEARCHER);
        self.counts.fetch_update(Relaxed, Relaxed, join).is_ok()
    }

    /// Hands the search on, if the pool still `has_tasks`.
    #[must_use]
    pub fn stop_search(&self, has_tasks: impl FnOnce() -> bool) -> Option<usize> {
        self.counts.fetch_sub(SEARCHER, Relaxed);
        fence(SeqCst);
        (self.needs_searcher() && has_tasks()).then(|| self.choose_sleeper())?
    }

    /// Counts `worker` as asleep. It must look for tasks once more before it sleeps.
    pub fn start_sleep(&self, worker: usize) {
        let mut sleepers = self.sleepers();
        sleepers.push(worker);
        self.counts.fetch_add(SLEEPER, Relaxed);
        drop(sleepers);
        fence(SeqCst);
    }

    /// Undoes `start_sleep`, and tells whether `worker` now counts as searching.
    pub fn stop_sleep(&self, worker: usize) -> bool {
        let mut sleepers = self.sleepers();
        let Some(at) = sleepers.iter().rposition(|&sleeper| sleeper == worker) else {
            return true;
        };
        sleepers.remove(at);
        self.counts.fetch_sub(SLEEPER, Relaxed);
        false
    }
}
