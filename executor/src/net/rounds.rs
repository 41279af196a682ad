//! Waking a direction's waiters a few at a time.
//!
//! Waking them all would make each message cost as much as there are waiters. So an event wakes a few.
//! If the direction is still ready in the next round, twice as many are woken, and so on.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::descriptors::{Descriptor, Way};
use crate::wait::waker::{Wakeup, wake_foreign};

const FIRST_WAKES: usize = 8;

/// A direction that is ready and has waiters.
struct Due {
    descriptor: Arc<Descriptor>,
    way: Way,
    wakes: usize,
}

#[derive(Default)]
pub(super) struct Rounds(RefCell<VecDeque<Due>>);

impl Rounds {
    pub fn add(&self, descriptor: &Arc<Descriptor>, way: Way) {
        let (descriptor, wakes) = (Arc::clone(descriptor), FIRST_WAKES);
        self.0.borrow_mut().push_back(Due {
            descriptor,
            way,
            wakes,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Wakes the next waiters of each direction. A waker may call back in.
    pub fn wake_next(&self) {
        self.take_next(wake);
    }

    /// Gives `wake` the next waiters of each direction.
    pub fn take_next(&self, mut wake: impl FnMut(Wakeup)) {
        let directions = self.0.borrow().len();
        for _ in 0..directions {
            let Some(mut due) = self.0.borrow_mut().pop_front() else {
                return;
            };
            let wake_one = |_| {
                due.descriptor[due.way]
                    .next_to_wake()
                    .is_some_and(|(wakeup, has_more)| {
                        wake(wakeup);
                        has_more
                    })
            };
            if (0..due.wakes).all(wake_one) {
                due.wakes = due.wakes.saturating_mul(2);
                self.0.borrow_mut().push_back(due);
            }
        }
    }
}

/// Wakes one of several waiters, so that a foreign waker's panic does not lose the others.
#[inline]
pub(super) fn wake(wakeup: Wakeup) {
    match wakeup {
        Wakeup::Task(_) => wakeup.wake(),
        Wakeup::Foreign(waker) => wake_foreign(waker),
    }
}
