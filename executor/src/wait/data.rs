//! Where the data that waiters carry is kept.

use std::any::Any;
use std::cell::{OnceCell, RefCell};

use crate::base::{Table, TableIndex};

/// Trades a waiter's data for the one word that its node has room for.
///
/// Locks and channels carry a `()` or a `usize`, which is its own word, so that their queues never
/// allocate. Any other type goes in a table. The tests of the type fold away at compile time.
pub(super) struct Store<T>(OnceCell<Box<RefCell<Table<T>>>>);

impl<T: 'static> Store<T> {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    #[inline]
    pub fn put(&self, data: T) -> usize {
        let any: &dyn Any = &data;
        let word = any.downcast_ref().copied().or(any.is::<()>().then_some(0));
        word.unwrap_or_else(|| self.table().borrow_mut().insert(data).0 as usize)
    }

    #[inline]
    pub fn take(&self, word: usize) -> T {
        cast(()).or_else(|| cast(word)).unwrap_or_else(|| {
            let mut table = self.table().borrow_mut();
            let data = table.remove(TableIndex(word as u32));
            table.trim(0);
            data
        })
    }

    #[inline]
    pub fn update<R>(&self, word: &mut usize, change: impl FnOnce(&mut T) -> R) -> R {
        match (cast(()), (word as &mut dyn Any).downcast_mut()) {
            (Some(mut unit), _) => change(&mut unit),
            (_, Some(amount)) => change(amount),
            _ => change(&mut self.table().borrow_mut()[TableIndex(*word as u32)]),
        }
    }

    fn table(&self) -> &RefCell<Table<T>> {
        self.0.get_or_init(Box::default)
    }
}

#[inline]
fn cast<A: 'static, B: 'static>(value: A) -> Option<B> {
    (&mut Some(value) as &mut dyn Any)
        .downcast_mut::<Option<B>>()?
        .take()
}
