//! The wakers of the tasks that wait for one token.

use std::task::Waker;

use crate::shrink;

/// Finds a waker again after the list has been compacted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u64);

/// A list in the order of insertion. It is used under a lock, so it never clones, wakes or drops a
/// waker, any of which may use the token.
#[derive(Default)]
pub(super) struct Wakers {
    /// The entries are sorted by key. A removal leaves a `None`, until those are the majority.
    entries: Vec<(Key, Option<Waker>)>,
    removed: usize,
    next_key: u64,
}

impl Wakers {
    pub fn insert(&mut self, waker: Waker) -> Key {
        let key = Key(self.next_key);
        self.next_key += 1;
        self.entries.push((key, Some(waker)));
        key
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Waker> {
        self.slot(key)?.as_mut()
    }

    pub fn remove(&mut self, key: Key) -> Option<Waker> {
        let waker = self.slot(key)?.take();
        self.removed += 1;
        if self.removed > self.entries.len() / 2 {
            self.entries.retain(|(_, waker)| waker.is_some());
            self.removed = 0;
            shrink::vec(&mut self.entries);
        }
        waker
    }

    pub fn into_wakers(self) -> impl Iterator<Item = Waker> {
        self.entries.into_iter().filter_map(|(_, waker)| waker)
    }

    fn slot(&mut self, key: Key) -> Option<&mut Option<Waker>> {
        let index = self.entries.binary_search_by_key(&key, |entry| entry.0);
        Some(&mut self.entries[index.ok()?].1)
    }
}
