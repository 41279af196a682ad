//! A priority queue for timers, most of which are cancelled or come in order.
//!
//! Adding an entry is a push. Entries are put in order only when one of them is the earliest, and
//! then in bulk, which is several times faster than a heap of a million.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// Fewer new entries than this are not worth a sort.
const SORT_FROM: usize = 32;

/// Entries go stale without notice, so whatever reads them is given a test, `is_live`.
pub(super) struct Agenda<T> {
    fresh: Vec<T>,
    /// No fresh entry is less than this.
    fresh_floor: Option<T>,
    sorted: VecDeque<T>,
    /// Entries that did not fit at the end of `sorted`.
    stragglers: BinaryHeap<Reverse<T>>,
}

impl<T: Copy + Ord> Agenda<T> {
    pub fn new() -> Self {
        Self {
            fresh: Vec::new(),
            fresh_floor: None,
            sorted: VecDeque::new(),
            stragglers: BinaryHeap::new(),
        }
    }

    /// Stale entries count too.
    #[inline]
    pub fn len(&self) -> usize {
        self.fresh.len() + self.sorted.len() + self.stragglers.len()
    }

    #[inline]
    pub fn push(&mut self, entry: T) {
        if self.fresh.is_empty() || self.fresh_floor.is_some_and(|floor| entry < floor) {
            self.fresh_floor = Some(entry);
        }
        self.fresh.push(entry);
    }

    /// Removes the newest entry if it passes the test, and tells whether it did.
    #[inline]
    pub fn retract(&mut self, test: impl FnOnce(&T) -> bool) -> bool {
        self.fresh.pop_if(|entry| test(entry)).is_some()
    }

    /// The entries, stale ones included, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.fresh
            .iter()
            .chain(&self.sorted)
            .chain(self.stragglers.iter().map(|entry| &entry.0))
    }

    pub fn purge(&mut self, is_live: impl Fn(&T) -> bool) {
        self.fresh.retain(&is_live);
        self.sorted.retain(&is_live);
        self.stragglers.retain(|entry| is_live(&entry.0));
    }

    /// The least entry, live or not, if it passes the test. Nothing is sorted unless it may.
    #[inline]
    fn least_if(&mut self, test: impl Fn(&T) -> bool, is_live: impl Fn(&T) -> bool) -> Option<T> {
        let mut least = self.least_in_order();
        if let Some(floor) = self.fresh_floor.filter(|_| !self.fresh.is_empty())
            && least.is_none_or(|least| floor < least)
        {
            if !test(&floor) {
                return None;
            }
            self.file_fresh(is_live);
            least = self.least_in_order();
        }
        least.filter(test)
    }

    #[inline]
    fn least_in_order(&self) -> Option<T> {
        match (self.sorted.front(), self.stragglers.peek()) {
            (Some(&sorted), Some(&Reverse(straggler))) => Some(sorted.min(straggler)),
            (sorted, straggler) => sorted.or(straggler.map(|entry| &entry.0)).copied(),
        }
    }

    #[inline]
    fn remove_least(&mut self, least: T) {
        if self.sorted.front() == Some(&least) {
            self.sorted.pop_front();
        } else {
            self.stragglers.pop();
        }
    }

    /// Takes the least entry, live or not, if it passes the test.
    #[inline]
    pub fn pop_if(&mut self, test: impl Fn(&T) -> bool, is_live: impl Fn(&T) -> bool) -> Option<T> {
        self.least_if(test, is_live)
            .inspect(|&least| self.remove_least(least))
    }

    /// The least live entry.
    pub fn first(&mut self, is_live: impl Fn(&T) -> bool) -> Option<T> {
        loop {
            let least = self.least_if(|_| true, &is_live)?;
            if is_live(&least) {
                return Some(least);
            }
            self.remove_least(least);
        }
    }

    fn file_fresh(&mut self, is_live: impl Fn(&T) -> bool) {
        self.fresh.retain(is_live);
        if self.fresh.len() >= SORT_FROM.max(self.sorted.len() / 2) {
            self.fresh.extend(self.sorted.drain(..));
            self.fresh.sort_unstable();
            // The two buffers trade places.
            self.fresh =
                std::mem::replace(&mut self.sorted, std::mem::take(&mut self.fresh).into()).into();
        }
        for entry in self.fresh.drain(..) {
            if self.sorted.back().is_none_or(|last| *last <= entry) {
                self.sorted.push_back(entry);
            } else {
                self.stragglers.push(Reverse(entry));
            }
        }
    }

    /// Shrinks the buffers that are far larger than `entries` need.
    pub fn trim(&mut self, entries: usize) {
        let needed = 2 * entries.max(self.len()).max(1024);
        if self
            .fresh
            .capacity()
            .max(self.sorted.capacity())
            .max(self.stragglers.capacity())
            > 4 * needed
        {
            self.fresh.shrink_to(needed);
            self.sorted.shrink_to(needed);
            self.stragglers.shrink_to(needed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_sorted_set() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut agenda, mut live, mut serial) = (Agenda::new(), BTreeSet::new(), 0);
            for _ in 0..300 {
                match rng.u8(..6) {
                    0 | 1 => {
                        for _ in 0..[1, 3, 100][rng.usize(..3)] {
                            serial += 1;
                            let entry = (rng.u32(..500), serial);
                            agenda.push(entry);
                            live.insert(entry);
                        }
                    }
                    2 => {
                        live.retain(|entry| entry.1 != serial && rng.u8(..10) != 0);
                        agenda.retract(|entry| entry.1 == serial);
                    }
                    3 => assert_eq!(
                        agenda.first(|entry| live.contains(entry)),
                        live.first().copied()
                    ),
                    4 => agenda.purge(|entry| live.contains(entry)),
                    _ => {
                        let now = rng.u32(..300);
                        while let Some(entry) =
                            agenda.pop_if(|entry| entry.0 <= now, |entry| live.contains(entry))
                        {
                            if live.contains(&entry) {
                                assert_eq!(live.pop_first(), Some(entry), "seed {seed}");
                            }
                        }
                        assert!(
                            live.first().is_none_or(|entry| entry.0 > now),
                            "seed {seed}"
                        );
                    }
                }
            }
        }
    }
}
