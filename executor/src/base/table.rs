//! A keyed table that can give memory back.

use std::mem;
use std::ops::{Index, IndexMut};

const PAGE_BITS: u32 = 10;
const PAGE_LEN: usize = 1 << PAGE_BITS;

/// An entry's index in a [`Table`]. Reused once the entry is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableIndex(pub u32);

impl TableIndex {
    /// Holds no entry.
    pub const NONE: Self = Self(u32::MAX);

    fn join(page: usize, offset: usize) -> Self {
        Self((page << PAGE_BITS | offset) as u32)
    }

    #[inline]
    fn split(self) -> (usize, usize) {
        ((self.0 >> PAGE_BITS) as usize, self.0 as usize % PAGE_LEN)
    }
}

enum Entry<T> {
    Full(T),
    /// Holds the next vacant index.
    Vacant(TableIndex),
}

/// A slab in pages. One slab shrinks only past its last entry; here any empty page can go.
///
/// Inserting and removing must be cheap, so all pages share one free list, and only
/// [`trim`](Self::trim) finds out which are empty.
pub(crate) struct Table<T> {
    pages: Vec<Vec<Entry<T>>>,
    vacant: TableIndex,
    len: usize,
    /// No page before this one has room for a new entry.
    growing: usize,
    /// A trim is worth its scan once there are fewer entries than this.
    trim_below: usize,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self {
            pages: Vec::new(),
            vacant: TableIndex::NONE,
            len: 0,
            growing: 0,
            trim_below: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> TableIndex {
        loop {
            let index = self.vacant;
            if let Some(entry) = self.entry(index)
                && let Entry::Vacant(next) = *entry
            {
                // Forgetting the vacant entry spares the code that would drop a full one.
                mem::forget(mem::replace(entry, Entry::Full(value)));
                self.vacant = next;
                self.len += 1;
                return index;
            }
            self.grow();
        }
    }

    /// Adds one vacant entry, so that memory is not touched before it is needed.
    #[cold]
    fn grow(&mut self) {
        let is_full = |page: &Vec<_>| page.len() == PAGE_LEN;
        while self.pages.get(self.growing).is_some_and(is_full) {
            self.growing += 1;
        }
        if self.growing == self.pages.len() {
            assert!(
                self.growing < TableIndex::NONE.split().0,
                "a table holds under 2^32 entries"
            );
            self.pages.push(Vec::new());
        }
        let page = &mut self.pages[self.growing];
        // The first page grows by steps, as most tables stay small.
        if self.growing != 0 {
            page.reserve_exact(PAGE_LEN - page.len());
        }
        self.vacant = TableIndex::join(self.growing, page.len());
        page.push(Entry::Vacant(TableIndex::NONE));
        self.trim_below = self.len / 4;
    }

    #[inline(always)]
    pub fn remove(&mut self, index: TableIndex) -> T {
        self.remove_if(index, |_| true).unwrap_or_else(|| vacant())
    }

    /// Removes the entry at `index`, if there is one and `condition` holds for it.
    #[inline(always)]
    pub fn remove_if(
        &mut self,
        index: TableIndex,
        condition: impl FnOnce(&T) -> bool,
    ) -> Option<T> {
        let next = self.vacant;
        let entry = self.entry(index)?;
        if !matches!(entry, Entry::Full(value) if condition(value)) {
            return None;
        }
        let Entry::Full(value) = mem::replace(entry, Entry::Vacant(next)) else {
            vacant()
        };
        self.vacant = index;
        self.len -= 1;
        Some(value)
    }

    #[inline]
    fn entry(&mut self, index: TableIndex) -> Option<&mut Entry<T>> {
        let (page, offset) = index.split();
        self.pages.get_mut(page)?.get_mut(offset)
    }

    #[inline]
    pub fn get(&self, index: TableIndex) -> Option<&T> {
        let (page, offset) = index.split();
        match self.pages.get(page)?.get(offset)? {
            Entry::Full(value) => Some(value),
            Entry::Vacant(_) => None,
        }
    }

    #[inline]
    pub fn get_mut(&mut self, index: TableIndex) -> Option<&mut T> {
        match self.entry(index)? {
            Entry::Full(value) => Some(value),
            Entry::Vacant(_) => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (TableIndex, &T)> {
        self.pages.iter().enumerate().flat_map(|(number, page)| {
            let entries = page.iter().enumerate();
            entries.filter_map(move |(offset, entry)| match entry {
                Entry::Full(value) => Some((TableIndex::join(number, offset), value)),
                Entry::Vacant(_) => None,
            })
        })
    }

    /// Frees the empty pages beyond room for `entries`. It looks only when three quarters of the
    /// entries have gone, so a steady load causes neither scans nor churn. Tells whether it looked.
    #[inline]
    pub fn trim(&mut self, entries: usize) -> bool {
        let keep = entries.div_ceil(PAGE_LEN).max(1);
        let is_due = self.len < self.trim_below && self.pages.len() > keep;
        if is_due {
            self.free_empty_pages(keep);
        }
        is_due
    }

    #[cold]
    fn free_empty_pages(&mut self, keep: usize) {
        self.trim_below = self.len.div_ceil(4);
        self.growing = 0;
        self.vacant = TableIndex::NONE;
        // Backwards, so that the lowest indexes are used first.
        for (number, page) in self.pages.iter_mut().enumerate().rev() {
            if number >= keep && page.iter().all(|entry| matches!(entry, Entry::Vacant(_))) {
                *page = Vec::new();
            }
            for (offset, entry) in page.iter_mut().enumerate().rev() {
                if let Entry::Vacant(next) = entry {
                    *next = mem::replace(&mut self.vacant, TableIndex::join(number, offset));
                }
            }
        }
    }
}

#[cold]
fn vacant() -> ! {
    panic!("no entry has this index")
}

impl<T> Index<TableIndex> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: TableIndex) -> &T {
        self.get(index).unwrap_or_else(|| vacant())
    }
}

impl<T> IndexMut<TableIndex> for Table<T> {
    #[inline]
    fn index_mut(&mut self, index: TableIndex) -> &mut T {
        self.get_mut(index).unwrap_or_else(|| vacant())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_through_bursts_and_trims() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (Table::new(), Vec::new());
        for _ in 0..20 {
            for _ in 0..rng.usize(..6000) {
                let value = rng.u64(..);
                model.push((table.insert(value), value));
            }
            rng.shuffle(&mut model);
            for (index, value) in model.split_off(rng.usize(..3).min(model.len())) {
                assert_eq!(table.remove(index), value);
            }
            table.trim(0);
            model.sort_by_key(|(index, _)| index.0);
            assert_eq!(
                table
                    .iter()
                    .map(|(index, &value)| (index, value))
                    .collect::<Vec<_>>(),
                model
            );
        }
    }

    #[test]
    fn one_survivor_keeps_one_page() {
        let mut table = Table::new();
        let indexes: Vec<_> = (0..100_000).map(|value| table.insert(value)).collect();
        for &index in &indexes[..99_999] {
            table.remove(index);
        }
        table.trim(0);
        assert_eq!(
            table.pages.iter().map(Vec::capacity).sum::<usize>(),
            2 * PAGE_LEN
        );
    }
}
