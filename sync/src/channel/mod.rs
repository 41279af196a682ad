//! The queue of messages that `mpsc` and `mpmc` share.
//!
//! Each message, and each reservation, holds one permit. An unbounded channel has more
//! permits than memory could hold messages.

mod recv;
mod send;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fred_executor::WaitQueue;

pub(crate) use self::recv::Rx;
use crate::handles::HandleCount;
use crate::permits::{MAX_PERMITS, Permits};

/// What diagnostics call a channel's three queues.
pub(crate) struct Labels {
    pub send: &'static str,
    pub recv: &'static str,
    pub closed: &'static str,
}

pub(crate) struct Channel<T> {
    messages: RefCell<VecDeque<T>>,
    /// These are the channel's free room, and are closed when the receiving side is.
    permits: Permits,
    pub capacity: usize,
    /// Each waiter carries its `WaitKind` as a number.
    pub recv_waiters: WaitQueue<usize>,
    close_waiters: WaitQueue,
    pub senders: HandleCount,
    pub weak_senders: HandleCount,
    pub receivers: HandleCount,
}

#[track_caller]
pub(crate) fn bounded<T>(capacity: usize, labels: &Labels) -> (Rc<Channel<T>>, Rx<T>) {
    assert!(
        (1..=MAX_PERMITS).contains(&capacity),
        "a channel cannot have a capacity of {capacity}: choose from 1 to \
         `Semaphore::MAX_PERMITS`, or use `unbounded_channel`"
    );
    let channel = Rc::new(Channel {
        messages: RefCell::default(),
        permits: Permits::new(capacity, labels.send),
        capacity,
        recv_waiters: WaitQueue::labelled(labels.recv),
        close_waiters: WaitQueue::labelled(labels.closed),
        senders: HandleCount::default(),
        weak_senders: HandleCount::default(),
        receivers: HandleCount::default(),
    });
    (Rc::clone(&channel), Rx::new(channel))
}

pub(crate) fn unbounded<T>(labels: &Labels) -> (Rc<Channel<T>>, Rx<T>) {
    bounded(MAX_PERMITS, labels)
}

impl<T> Channel<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.messages.borrow_mut().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn available(&self) -> usize {
        self.permits.available()
    }

    /// Whether either side has closed it.
    pub fn is_closed(&self) -> bool {
        self.permits.is_closed() || self.senders.get() == 0
    }

    pub fn close(&self) {
        self.permits.close();
        self.close_waiters.wake_all();
        self.wake_if_finished();
    }

    /// Whether no message can come any more, given that none is queued.
    #[inline]
    fn is_finished(&self) -> bool {
        self.senders.get() == 0 || self.permits.is_closed() && self.available() == self.capacity
    }

    #[cold]
    fn wake_if_finished(&self) {
        if self.is_finished() {
            self.recv_waiters.wake_all();
        }
    }

    /// Releases permits that no message or reservation holds any more.
    #[inline]
    pub fn release(&self, count: usize) {
        self.permits.release(count);
        if self.permits.is_closed() {
            self.wake_if_finished();
        }
    }
}
