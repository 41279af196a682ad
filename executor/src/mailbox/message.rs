//! What is posted to a mailbox: a closure, or a batch of values.

use std::any::Any;

/// A batch is kept short, so that it is never copied at length while the mailbox is locked.
const BATCH: usize = 64;

/// Work for the executor's thread, run between polls with the executor current. It must not panic.
pub(crate) type Message = Box<dyn Deliver>;

pub(crate) trait Deliver: Any + Send {
    fn deliver(self: Box<Self>);

    /// How many posts it stands for.
    fn posts(&self) -> usize {
        1
    }
}

impl<F: FnOnce() + Send + 'static> Deliver for F {
    fn deliver(self: Box<Self>) {
        self();
    }
}

/// Values of one type that were posted in a row. They share a message, because an allocation for each
/// would be freed on another thread than made it, which is slow.
struct Batch<T>(Vec<T>);

/// A value that is posted in batches.
pub(crate) trait Batched: Sized + Send + 'static {
    /// As for a [`Message`], this must not panic.
    fn deliver(batch: Vec<Self>);
}

impl<T: Batched> Deliver for Batch<T> {
    fn deliver(self: Box<Self>) {
        T::deliver(self.0);
    }

    fn posts(&self) -> usize {
        self.0.len()
    }
}

/// Adds `value` to the last message if that is a batch of its type with room, and else to a new one.
pub(super) fn add_to_batch<T: Batched>(messages: &mut Vec<Message>, value: T) {
    let last = messages.last_mut().map(|last| &mut **last as &mut dyn Any);
    match last.and_then(|last| last.downcast_mut::<Batch<T>>()) {
        Some(Batch(values)) if values.len() < BATCH => values.push(value),
        _ => messages.push(Box::new(Batch(vec![value]))),
    }
}
