//! When a buffer gives memory back: once it is over four times as large as it needs to be.
//!
//! It shrinks to twice its need, so a steady load never makes it shrink and grow by turns.

use std::collections::{BinaryHeap, VecDeque};

/// A buffer of up to this many entries is not worth shrinking.
const SMALL: usize = 2048;

/// The size that a buffer should shrink to, if it should. It must keep room for `keep` tasks and
/// the main one.
#[inline]
pub(crate) fn trimmed_size(size: usize, len: usize, keep: usize) -> Option<usize> {
    let needed = 2 * len.max(keep + 1);
    (size > SMALL.max(2 * needed)).then_some(needed)
}

pub(crate) trait Trim {
    /// Shrinks the buffer if [`trimmed_size`] says so.
    fn trim(&mut self, keep: usize);
}

macro_rules! impl_trim {
    ($($buffer:ident),*) => {$(
        impl<T> Trim for $buffer<T> {
            #[inline]
            fn trim(&mut self, keep: usize) {
                if let Some(size) = trimmed_size(self.capacity(), self.len(), keep) {
                    self.shrink_to(size);
                }
            }
        }
    )*};
}

impl_trim!(Vec, VecDeque, BinaryHeap);

/// A list whose dead entries are left in it until it would have to grow.
pub(crate) trait Prune {
    /// If the list is full, has `prune` remove the dead entries, and leaves room for as many more as
    /// remain. The next pruning is then far enough off that each push pays only a constant share of it.
    fn prune_if_full(&mut self, prune: impl FnOnce(&mut Self));
}

macro_rules! impl_prune {
    ($($list:ident),*) => {$(
        impl<T> Prune for $list<T> {
            #[inline(always)]
            fn prune_if_full(&mut self, prune: impl FnOnce(&mut Self)) {
                #[cold]
                fn make_room<T>(list: &mut $list<T>, prune: impl FnOnce(&mut $list<T>)) {
                    prune(list);
                    list.reserve_exact(list.len());
                }
                if self.len() == self.capacity() {
                    make_room(self, prune);
                }
            }
        }
    )*};
}

impl_prune!(Vec, VecDeque);
