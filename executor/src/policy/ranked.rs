//! The heap behind [`Ranked`](super::Ranked).

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::{DynPolicy, Token};
use crate::base::Trim;

#[derive(Default)]
pub(super) struct RankHeap {
    entries: BinaryHeap<Entry>,
    pushes: u64,
}

/// The greatest entry has the lowest rank, and among equals came first.
struct Entry {
    rank: i64,
    number: u64,
    token: Token,
}

impl Entry {
    /// Both fields as one number, which compares without a branch.
    #[inline]
    fn order(&self) -> i128 {
        i128::from(self.rank) << u64::BITS | i128::from(self.number)
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.order().cmp(&self.order())
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.order() == other.order()
    }
}

impl Eq for Entry {}

impl DynPolicy for RankHeap {
    fn push(&mut self, token: Token, rank: i64) {
        self.pushes += 1;
        let number = self.pushes;
        self.entries.push(Entry {
            rank,
            number,
            token,
        });
    }

    fn pop(&mut self) -> Option<Token> {
        self.entries.pop().map(|entry| entry.token)
    }

    fn purge(&mut self, is_live: &dyn Fn(&Token) -> bool) {
        self.entries.retain(|entry| is_live(&entry.token));
    }

    fn reserve(&mut self, tokens: usize) {
        self.entries.reserve(tokens);
    }

    fn trim(&mut self, keep: usize) {
        self.entries.trim(keep);
    }
}
