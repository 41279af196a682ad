//! The waits for the host's next call.
//!
//! A game has tens of thousands in every frame, and all end together. So they are entries in one
//! buffer, which is read in order, and not nodes in a list.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem;
use std::task::Waker;

use super::nodes::{QueueId, Waiter};
use super::waker::{self, Wakeup};
use crate::base::{Key, Trim};

const CANCELLED: Wakeup = Wakeup::Task(Key::NONE);

/// Waits are numbered in the order in which they begin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) struct WaitNumber(u64);

/// Wakers are cloned, woken and dropped only while `waits` is not borrowed.
#[derive(Default)]
pub(crate) struct TickWaits {
    /// They are sorted. A cancelled wait stays until those are the majority.
    waits: RefCell<Vec<(WaitNumber, Wakeup)>>,
    cancelled: Cell<usize>,
    next: Cell<WaitNumber>,
    /// Every wait before this one has ended.
    first_unwoken: Cell<WaitNumber>,
    id: OnceCell<QueueId>,
}

impl TickWaits {
    /// The number that dumps give it, if one has.
    pub fn id(&self) -> QueueId {
        self.id.get().copied().unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.waits.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.waits.borrow().is_empty()
    }

    #[inline(always)]
    pub fn begin(&self, waker: &Waker) -> WaitNumber {
        #[cold]
        fn begin_foreign(waits: &TickWaits, waker: &Waker) -> WaitNumber {
            waits.push(Wakeup::Foreign(waker.clone()))
        }

        match waker::own_key(waker) {
            Some(key) => self.push(Wakeup::Task(key)),
            None => begin_foreign(self, waker),
        }
    }

    #[inline(always)]
    fn push(&self, wakeup: Wakeup) -> WaitNumber {
        let number = self.next.replace(WaitNumber(self.next.get().0 + 1));
        self.waits.borrow_mut().push((number, wakeup));
        number
    }

    #[inline(always)]
    pub fn has_ended(&self, number: WaitNumber) -> bool {
        number < self.first_unwoken.get()
    }

    /// Makes `waker` the one that an unfinished wait wakes.
    #[cold]
    pub fn set_waker(&self, number: WaitNumber, waker: &Waker) {
        // Cloning the waker runs foreign code, which may end the wait.
        if self.replace(number, Wakeup::new(waker)).is_err() {
            waker.wake_by_ref();
        }
    }

    /// Gives up a wait, unless it has ended.
    pub fn cancel(&self, number: WaitNumber) {
        let Ok(_wakeup) = self.replace(number, CANCELLED) else {
            return;
        };
        let mut waits = self.waits.borrow_mut();
        self.cancelled.update(|cancelled| cancelled + 1);
        if self.cancelled.get() > waits.len() / 2 {
            waits.retain(|(_, wakeup)| !matches!(wakeup, Wakeup::Task(Key::NONE)));
            self.cancelled.set(0);
        }
    }

    /// Returns what the wait would have woken or, if it has ended, `wakeup` as the error.
    fn replace(&self, number: WaitNumber, wakeup: Wakeup) -> Result<Wakeup, Wakeup> {
        let mut waits = self.waits.borrow_mut();
        match waits.binary_search_by_key(&number, |(number, _)| *number) {
            Ok(index) => Ok(mem::replace(&mut waits[index].1, wakeup)),
            Err(_) => Err(wakeup),
        }
    }

    /// Ends every wait, in order. `wake_task` is given those whose wakers are our tasks' own.
    #[inline(always)]
    pub fn end_all(&self, wake_task: impl Fn(Key)) {
        self.first_unwoken.set(self.next.get());
        self.cancelled.set(0);
        let mut ended = self.waits.take();
        for (_, wakeup) in ended.drain(..) {
            match wakeup {
                Wakeup::Task(Key::NONE) => {}
                Wakeup::Task(key) => wake_task(key),
                Wakeup::Foreign(waker) => waker::wake_foreign(waker),
            }
        }
        // The buffer is used again, unless a foreign waker has begun another wait.
        if self.is_empty() {
            self.waits.replace(ended);
        }
    }

    /// What a dump learns of the waits.
    pub fn waiters(&self) -> Vec<Waiter> {
        let waiter = |(_, wakeup): &(_, Wakeup)| Waiter {
            key: wakeup.key(),
            poller: None,
            queue: *self.id.get_or_init(QueueId::next),
            label: "next_tick",
            holder: None,
            is_granted: false,
        };
        self.waits.borrow().iter().map(waiter).collect()
    }

    pub fn trim(&self, capacity: usize) {
        self.waits.borrow_mut().trim(capacity);
    }
}
