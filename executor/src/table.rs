//! A keyed table that can give memory back.

use std::ops::{Index, IndexMut};

use slab::Slab;

const PAGE_BITS: u32 = 10;
const PAGE_LEN: usize = 1 << PAGE_BITS;

/// An entry's place in a [`Table`]. Reused once the entry is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub u32);

impl Place {
    /// Holds no entry.
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    fn split(self) -> (usize, usize) {
        ((self.0 >> PAGE_BITS) as usize, self.0 as usize % PAGE_LEN)
    }
}

/// A slab in pages. One slab shrinks only past its last entry; here any empty page can go.
pub(crate) struct Table<T> {
    pages: Vec<Slab<T>>,
    /// The pages that are not full. The last one takes the next entry.
    open: Vec<u32>,
    /// Whether a page past the first has become empty since the last trim.
    untrimmed: bool,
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
            open: Vec::new(),
            untrimmed: false,
        }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> Place {
        let number = match self.open.last() {
            Some(&number) => number,
            None => self.add_page(),
        };
        let page = &mut self.pages[number as usize];
        let key = page.insert(value);
        if page.len() == PAGE_LEN {
            self.open.pop();
        }
        Place(number << PAGE_BITS | key as u32)
    }

    #[cold]
    fn add_page(&mut self) -> u32 {
        let number = self.pages.len() as u32;
        assert!(
            number < Place::NONE.0 >> PAGE_BITS,
            "a table holds under 2^32 entries"
        );
        // The first page grows by steps, as most tables stay small.
        self.pages
            .push(Slab::with_capacity(if number == 0 { 0 } else { PAGE_LEN }));
        self.open.push(number);
        number
    }

    #[inline]
    pub fn remove(&mut self, place: Place) -> T {
        let (number, key) = place.split();
        let page = &mut self.pages[number];
        if page.len() == PAGE_LEN {
            self.open.push(number as u32);
        }
        if number != 0 && page.len() == 1 {
            self.untrimmed = true;
        }
        page.remove(key)
    }

    #[inline]
    #[allow(dead_code, reason = "only features use it")]
    pub fn get(&self, place: Place) -> Option<&T> {
        let (number, key) = place.split();
        self.pages.get(number)?.get(key)
    }

    #[inline]
    pub fn get_mut(&mut self, place: Place) -> Option<&mut T> {
        let (number, key) = place.split();
        self.pages.get_mut(number)?.get_mut(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Place, &T)> {
        (0..).zip(&self.pages).flat_map(|(number, page): (u32, _)| {
            page.iter()
                .map(move |(key, value)| (Place(number << PAGE_BITS | key as u32), value))
        })
    }

    /// Allocates room for `entries` in all.
    pub fn reserve(&mut self, entries: usize) {
        let pages = entries.div_ceil(PAGE_LEN);
        while self.pages.len() < pages {
            self.add_page();
        }
        for page in &mut self.pages[..pages] {
            page.reserve_exact(PAGE_LEN - page.len());
        }
    }

    /// Frees the empty pages beyond room for `entries`. Cheap when there are none.
    pub fn trim(&mut self, entries: usize) {
        if !std::mem::take(&mut self.untrimmed) {
            return;
        }
        // Freeing a page whose neighbours are in use would churn under a steady load.
        let allocated = |page: &&Slab<T>| page.capacity() != 0;
        let in_use = self.pages.iter().filter(|page| !page.is_empty()).count();
        let keep = entries.div_ceil(PAGE_LEN).max(1);
        if self.pages.iter().filter(allocated).count() <= keep + 2 * in_use {
            return;
        }
        for page in self
            .pages
            .iter_mut()
            .skip(keep)
            .filter(|page| page.is_empty())
        {
            *page = Slab::new();
        }
        self.open.sort_unstable_by(|a, b| b.cmp(a));
    }
}

impl<T> Index<Place> for Table<T> {
    type Output = T;

    #[inline]
    fn index(&self, place: Place) -> &T {
        let (number, key) = place.split();
        &self.pages[number][key]
    }
}

impl<T> IndexMut<Place> for Table<T> {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut T {
        let (number, key) = place.split();
        &mut self.pages[number][key]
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
            for (place, value) in model.split_off(rng.usize(..3).min(model.len())) {
                assert_eq!(table.remove(place), value);
            }
            table.trim(0);
            model.sort_by_key(|(place, _)| place.0);
            assert_eq!(
                table
                    .iter()
                    .map(|(place, &value)| (place, value))
                    .collect::<Vec<_>>(),
                model
            );
        }
    }

    #[test]
    fn one_survivor_keeps_one_page() {
        let mut table = Table::new();
        let places: Vec<_> = (0..100_000).map(|value| table.insert(value)).collect();
        for &place in &places[..99_999] {
            table.remove(place);
        }
        table.trim(0);
        assert_eq!(
            table.pages.iter().map(Slab::capacity).sum::<usize>(),
            2 * PAGE_LEN
        );
    }
}
