//! The wakers of the tasks that wait for one token.

use std::task::Waker;

use crate::shrink;

/// Finds a waker again after the list has been compacted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u64);

/// The key of the waker that came when there was no other.
const OLDEST: Key = Key(0);

/// A list in the order of insertion. It is used under a lock, so it never clones, wakes or drops a
/// waker, any of which may use the token.
#[derive(Default)]
pub(super) struct Wakers {
    /// Most tokens have one waiter, which this spares an allocation.
    oldest: Option<Waker>,
    others: Option<Box<Others>>,
}

#[derive(Default)]
struct Others {
    /// The entries are sorted by key. A removal leaves a `None`, until those are the majority.
    entries: Vec<(Key, Option<Waker>)>,
    removed: usize,
    last_key: u64,
}

impl Wakers {
    pub fn insert(&mut self, waker: Waker) -> Key {
        let has_others = self
            .others
            .as_ref()
            .is_some_and(|others| !others.entries.is_empty());
        if self.oldest.is_none() && !has_others {
            self.oldest = Some(waker);
            return OLDEST;
        }
        let others = self.others.get_or_insert_default();
        others.last_key += 1;
        others.entries.push((Key(others.last_key), Some(waker)));
        Key(others.last_key)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Waker> {
        match key {
            OLDEST => self.oldest.as_mut(),
            _ => self.others.as_mut()?.slot(key)?.as_mut(),
        }
    }

    pub fn remove(&mut self, key: Key) -> Option<Waker> {
        match key {
            OLDEST => self.oldest.take(),
            _ => self.others.as_mut()?.remove(key),
        }
    }

    /// Gives each waker to `take`, in order.
    pub fn drain(self, mut take: impl FnMut(Waker)) {
        self.oldest.into_iter().for_each(&mut take);
        if let Some(others) = self.others {
            let entries = others.entries.into_iter();
            entries.filter_map(|(_, waker)| waker).for_each(take);
        }
    }
}

impl Others {
    fn remove(&mut self, key: Key) -> Option<Waker> {
        let waker = self.slot(key)?.take();
        self.removed += 1;
        if self.removed > self.entries.len() / 2 {
            self.entries.retain(|(_, waker)| waker.is_some());
            self.removed = 0;
            shrink::vec(&mut self.entries);
        }
        waker
    }

    fn slot(&mut self, key: Key) -> Option<&mut Option<Waker>> {
        let index = self.entries.binary_search_by_key(&key, |entry| entry.0);
        Some(&mut self.entries[index.ok()?].1)
    }
}
