//! How workers learn that there is work: which priorities have any, and who must be woken for it.
//!
//! Each rule here pairs two threads that write, fence and then read what the other wrote, so that at
//! least one of them sees the other:
//!
//! | One side | The other |
//! |---|---|
//! | queues a task, then `announce`s | `lie_down`, then looks at the queues |
//! | queues a task, then `announce`s | `stop_search`, which looks at the queues |
//! | queues a task, then `announce`s | `unmark`, which looks at that priority's queues |
//!
//! While any worker searches, a new task wakes nobody. The last to stop searching wakes the next.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_utils::CachePadded;
#[cfg(all(test, fred_loom))]
use loom::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicUsize, fence},
};
#[cfg(not(all(test, fred_loom)))]
use std::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicUsize, fence},
};

use crate::poison::IgnorePoison;

pub(super) const PRIORITIES: usize = 256;
const WORD: usize = usize::BITS as usize;

/// The census counts sleepers in its low half and searchers in its high half.
const SLEEPER: usize = 1;
const SEARCHER: usize = 1 << (WORD / 2);
pub(super) const MAX_WORKERS: usize = u16::MAX as usize;

/// A sleeper that now counts as a searcher. Whoever gets one must end its sleep.
#[must_use]
pub(super) struct Summons(pub usize);

#[derive(Default)]
pub(super) struct Signals {
    /// A bit for each priority that may have a ready task.
    marks: CachePadded<[AtomicUsize; PRIORITIES / WORD]>,
    census: CachePadded<AtomicUsize>,
    sleepers: Mutex<Vec<usize>>,
}

impl Signals {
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
    pub fn announce(&self, priority: u8) -> Option<Summons> {
        fence(SeqCst);
        let (word, bit) = self.mark_of(priority);
        if word.load(Relaxed) & bit == 0 {
            word.fetch_or(bit, Relaxed);
            fence(SeqCst);
        }
        self.needs_searcher().then(|| self.summon())?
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
    pub fn unmark(&self, priority: u8, has_tasks: impl FnOnce() -> bool) -> Option<Summons> {
        let (word, bit) = self.mark_of(priority);
        word.fetch_and(!bit, Relaxed);
        fence(SeqCst);
        has_tasks().then(|| self.announce(priority))?
    }

    #[inline]
    fn needs_searcher(&self) -> bool {
        (SLEEPER..SEARCHER).contains(&self.census.load(Relaxed))
    }

    #[cold]
    fn summon(&self) -> Option<Summons> {
        let mut sleepers = self.sleepers();
        // The one that slept last has the warmest cache.
        let sleeper = self.needs_searcher().then(|| sleepers.pop())??;
        self.census.fetch_add(SEARCHER - SLEEPER, Relaxed);
        Some(Summons(sleeper))
    }

    /// Counts the caller as a searcher, if there is no other. It must run no task until it stops.
    pub fn try_start_search(&self) -> bool {
        let join = |census| (census < SEARCHER).then_some(census + SEARCHER);
        self.census.fetch_update(Relaxed, Relaxed, join).is_ok()
    }

    /// Hands the search on, if the pool still `has_tasks`.
    pub fn stop_search(&self, has_tasks: impl FnOnce() -> bool) -> Option<Summons> {
        self.census.fetch_sub(SEARCHER, Relaxed);
        fence(SeqCst);
        (self.needs_searcher() && has_tasks()).then(|| self.summon())?
    }

    /// Counts `worker` as asleep. It must look for tasks once more before it sleeps.
    pub fn lie_down(&self, worker: usize) {
        let mut sleepers = self.sleepers();
        sleepers.push(worker);
        self.census.fetch_add(SLEEPER, Relaxed);
        drop(sleepers);
        fence(SeqCst);
    }

    /// Undoes `lie_down`, and tells whether `worker` was summoned and so is a searcher.
    pub fn get_up(&self, worker: usize) -> bool {
        let mut sleepers = self.sleepers();
        let Some(at) = sleepers.iter().rposition(|&sleeper| sleeper == worker) else {
            return true;
        };
        sleepers.remove(at);
        self.census.fetch_sub(SLEEPER, Relaxed);
        false
    }
}
