//! Where the data that waiters carry is kept.

use std::any::{Any, TypeId};
use std::cell::{OnceCell, RefCell};

use crate::table::{Place, Table};

/// Trades a waiter's data for the one word that its node has room for. A `()` or a `usize` is the
/// word itself; anything else goes into a slab. The type tests fold away at compile time.
pub(super) struct Store<T>(OnceCell<Box<RefCell<Table<T>>>>);

impl<T: 'static> Store<T> {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    #[inline]
    pub fn put(&self, data: T) -> usize {
        if is::<T, ()>() {
            0
        } else if is::<T, usize>() {
            cast(data)
        } else {
            self.slab().borrow_mut().insert(data).0 as usize
        }
    }

    #[inline]
    pub fn take(&self, word: usize) -> T {
        if is::<T, ()>() {
            cast(())
        } else if is::<T, usize>() {
            cast(word)
        } else {
            let mut table = self.slab().borrow_mut();
            let data = table.remove(Place(word as u32));
            table.trim(0);
            data
        }
    }

    #[inline]
    pub fn update<R>(&self, word: &mut usize, change: impl FnOnce(&mut T) -> R) -> R {
        if !is::<T, ()>() && !is::<T, usize>() {
            return change(&mut self.slab().borrow_mut()[Place(*word as u32)]);
        }
        let mut data = self.take(*word);
        let result = change(&mut data);
        *word = self.put(data);
        result
    }

    fn slab(&self) -> &RefCell<Table<T>> {
        self.0.get_or_init(Box::default)
    }
}

#[inline]
fn is<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

#[inline]
fn cast<A: 'static, B: 'static>(value: A) -> B {
    (&mut Some(value) as &mut dyn Any)
        .downcast_mut::<Option<B>>()
        .and_then(Option::take)
        .expect("the two types are the same")
}
