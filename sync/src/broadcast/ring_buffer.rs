//! The newest messages, each with a count of the receivers that have yet to read it.

use std::cell::{Cell, RefCell};

struct Slot<T> {
    message: RefCell<Option<T>>,
    readers: Cell<usize>,
}

/// Messages are numbered from zero, in the order in which they were sent.
pub(super) struct RingBuffer<T> {
    /// Their number is a power of two, so that a mask turns a message number into an index.
    slots: Box<[Slot<T>]>,
    sent: Cell<u64>,
    len: Cell<usize>,
}

impl<T> RingBuffer<T> {
    pub fn new(capacity: usize) -> Self {
        let empty = |_| Slot {
            message: RefCell::new(None),
            readers: Cell::new(0),
        };
        Self {
            slots: (0..capacity.next_power_of_two()).map(empty).collect(),
            sent: Cell::new(0),
            len: Cell::new(0),
        }
    }

    /// The number of the next message.
    pub fn sent(&self) -> u64 {
        self.sent.get()
    }

    /// The number of the oldest message that has not been overwritten.
    pub fn oldest(&self) -> u64 {
        self.sent().saturating_sub(self.slots.len() as u64)
    }

    /// How many messages still have a reader to come.
    pub fn len(&self) -> usize {
        self.len.get()
    }

    /// Stores a message, and returns the one that it overwrites.
    pub fn push(&self, message: T, readers: usize) -> Option<T> {
        let slot = self.slot(self.sent());
        let overwritten = slot.message.replace(Some(message));
        slot.readers.set(readers);
        self.sent.update(|sent| sent + 1);
        if overwritten.is_none() {
            self.len.update(|len| len + 1);
        }
        overwritten
    }

    /// Records that one reader is done with a message, and returns it if that reader was the last.
    pub fn release(&self, number: u64) -> Option<T> {
        let slot = self.slot(number);
        slot.readers.update(|readers| readers - 1);
        if slot.readers.get() != 0 {
            return None;
        }
        self.len.update(|len| len - 1);
        slot.message.take()
    }

    /// The message itself for its last reader, and a clone for the others.
    pub fn read(&self, number: u64) -> T
    where
        T: Clone,
    {
        self.release(number)
            .or_else(|| self.slot(number).message.borrow().clone())
            .expect("a message is kept for its readers")
    }

    fn slot(&self, number: u64) -> &Slot<T> {
        &self.slots[number as usize & (self.slots.len() - 1)]
    }
}
