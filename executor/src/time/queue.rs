//! A priority queue for timers, most of which are cancelled or come in order.
//!
//! Adding an entry is a push. Entries are put in order only when one of them is the earliest, and
//! then in bulk, which is several times faster than a heap of a million.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;

use super::Instant;
use super::entry::TimerEntry;
use crate::base::Trim;

/// Fewer new entries than this are not worth a sort.
const SORT_FROM: usize = 32;

/// Entries go stale without notice, so whatever reads them is given a test, `is_live`.
pub(super) struct TimerQueue {
    fresh: Vec<TimerEntry>,
    /// No fresh entry is due before this. It is `NEVER` if there is none.
    fresh_floor: Instant,
    sorted: VecDeque<TimerEntry>,
    /// Entries that did not fit at the end of `sorted`.
    heap: BinaryHeap<Reverse<TimerEntry>>,
}

impl TimerQueue {
    pub fn new() -> Self {
        Self {
            fresh: Vec::new(),
            fresh_floor: Instant::NEVER,
            sorted: VecDeque::new(),
            heap: BinaryHeap::new(),
        }
    }

    /// Stale entries count too.
    #[inline]
    pub fn len(&self) -> usize {
        self.fresh.len() + self.sorted.len() + self.heap.len()
    }

    /// The deadline must not be `NEVER`.
    #[inline(always)]
    pub fn push(&mut self, entry: TimerEntry) {
        self.fresh_floor = self.fresh_floor.min(entry.deadline);
        self.fresh.push(entry);
    }

    /// Removes `entry` if it is the newest, and tells whether it was.
    #[inline(always)]
    pub fn retract(&mut self, entry: &TimerEntry) -> bool {
        let is_same = |newest: &mut TimerEntry| newest.is(entry.timer, entry.round());
        let was_newest = self.fresh.pop_if(is_same).is_some();
        if self.fresh.is_empty() {
            self.fresh_floor = Instant::NEVER;
        }
        was_newest
    }

    /// The entries, stale ones included, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &TimerEntry> {
        let heap = self.heap.iter().map(|entry| &entry.0);
        self.fresh.iter().chain(&self.sorted).chain(heap)
    }

    #[inline(never)]
    pub fn purge(&mut self, is_live: impl Fn(&TimerEntry) -> bool) {
        self.fresh.retain(&is_live);
        self.sorted.retain(&is_live);
        self.heap.retain(|entry| is_live(&entry.0));
    }

    /// The first entry, live or not, if it is due by `limit`. Nothing is sorted unless it may be.
    #[inline(always)]
    pub fn first_by(
        &mut self,
        limit: Instant,
        is_live: impl Fn(&TimerEntry) -> bool,
    ) -> Option<&TimerEntry> {
        let floor = self.fresh_floor;
        let is_not_before_floor = |first: &TimerEntry| floor <= first.deadline;
        if floor <= limit && self.first_ordered().is_none_or(is_not_before_floor) {
            self.sort_fresh(is_live);
        }
        self.first_ordered().filter(|first| first.deadline <= limit)
    }

    /// Removes the entry that `first_by` has just given.
    #[inline(always)]
    pub fn remove_first(&mut self) {
        if self.heap_is_first() {
            self.heap.pop();
        } else {
            self.sorted.pop_front();
        }
    }

    /// The earliest deadline of a live entry.
    #[inline]
    pub fn next_deadline(&mut self, is_live: impl Fn(&TimerEntry) -> bool) -> Option<Instant> {
        loop {
            let first = self.first_by(Instant::NEVER, &is_live)?;
            if is_live(first) {
                return Some(first.deadline);
            }
            self.remove_first();
        }
    }

    /// The entries that are likely to come first.
    #[inline]
    pub fn upcoming(&self) -> impl ExactSizeIterator<Item = &TimerEntry> {
        self.sorted.iter()
    }

    #[inline(always)]
    fn heap_is_first(&self) -> bool {
        let earliest = self.heap.peek();
        earliest.is_some_and(|entry| self.sorted.front().is_none_or(|front| entry.0 < *front))
    }

    #[inline(always)]
    fn first_ordered(&self) -> Option<&TimerEntry> {
        if self.heap_is_first() {
            self.heap.peek().map(|entry| &entry.0)
        } else {
            self.sorted.front()
        }
    }

    #[inline(never)]
    fn sort_fresh(&mut self, is_live: impl Fn(&TimerEntry) -> bool) {
        self.fresh_floor = Instant::NEVER;
        if self.fresh.len() >= SORT_FROM.max((self.sorted.len() + self.heap.len()) / 2) {
            self.fresh.retain(is_live);
            self.fresh.extend(self.sorted.drain(..));
            self.fresh.sort_unstable();
            // The two buffers are swapped.
            let sorted = mem::take(&mut self.fresh).into();
            self.fresh = mem::replace(&mut self.sorted, sorted).into();
            return;
        }
        for entry in self.fresh.iter().filter(|entry| is_live(entry)) {
            if self.sorted.back().is_none_or(|last| last <= entry) {
                self.sorted.push_back(*entry);
            } else {
                self.heap.push(Reverse(*entry));
            }
        }
        self.fresh.clear();
    }

    /// Shrinks the buffers that are far larger than `entries` need.
    pub fn trim(&mut self, entries: usize) {
        let keep = entries.max(self.len());
        self.fresh.trim(keep);
        self.sorted.trim(keep);
        self.heap.trim(keep);
    }
}
