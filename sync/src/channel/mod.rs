//! The queue of messages under `mpsc` and `mpmc`.
//!
//! Each message, and each reservation, holds one permit of `room`. An unbounded channel has more
//! permits than memory could hold messages.

mod recv;
mod send;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fred_executor::WaitQueue;

pub(crate) use self::recv::Rx;
pub(crate) use self::send::{Tx, WeakTx};
use crate::handles::Count;
use crate::permits::{MAX_PERMITS, Permits};

/// What diagnostics call a channel's three queues.
pub(crate) struct Labels {
    pub send: &'static str,
    pub recv: &'static str,
    pub closed: &'static str,
}

pub(crate) struct Channel<T> {
    messages: RefCell<VecDeque<T>>,
    /// Closed when the receiving side is.
    room: Permits,
    pub capacity: usize,
    /// Each receiver that waits carries how many messages it can be trusted to take once woken.
    arrivals: WaitQueue<usize>,
    closing: WaitQueue,
    pub senders: Count,
    pub weak_senders: Count,
    pub receivers: Count,
}

#[track_caller]
pub(crate) fn bounded<T>(capacity: usize, labels: &Labels) -> (Tx<T>, Rx<T>) {
    assert!(
        (1..=MAX_PERMITS).contains(&capacity),
        "a channel cannot have a capacity of {capacity}: choose from 1 to \
         `Semaphore::MAX_PERMITS`, or use `unbounded_channel`"
    );
    let channel = Rc::new(Channel {
        messages: RefCell::default(),
        room: Permits::new(capacity, labels.send),
        capacity,
        arrivals: WaitQueue::labelled(labels.recv),
        closing: WaitQueue::labelled(labels.closed),
        senders: Count::new(0),
        weak_senders: Count::new(0),
        receivers: Count::new(0),
    });
    (Tx::new(&channel), Rx::new(&channel))
}

pub(crate) fn unbounded<T>(labels: &Labels) -> (Tx<T>, Rx<T>) {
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

    pub fn room(&self) -> usize {
        self.room.available()
    }

    /// Whether either side has closed it.
    pub fn is_closed(&self) -> bool {
        self.room.is_closed() || self.senders.get() == 0
    }

    pub fn close(&self) {
        self.room.close();
        self.closing.wake_all();
        self.wake_if_finished();
    }

    /// Whether no message can come any more, given that none is queued.
    #[inline]
    fn is_finished(&self) -> bool {
        self.senders.get() == 0 || self.room.is_closed() && self.room() == self.capacity
    }

    #[cold]
    fn wake_if_finished(&self) {
        if self.is_finished() {
            self.arrivals.wake_all();
        }
    }

    /// Returns permits that no message holds any more.
    #[inline]
    pub fn release(&self, count: usize) {
        self.room.release(count);
        if self.room.is_closed() {
            self.wake_if_finished();
        }
    }
}
