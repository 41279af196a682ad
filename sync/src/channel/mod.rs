//! The queue of messages that `mpsc` and `mpmc` share.
//!
//! In a bounded channel, each message and each reservation holds one permit. An unbounded one only
//! uses its permits' closed flag.

mod recv;
mod recv_alone;
mod send;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use fred_executor::WaitQueue;
use fred_executor::wait_queue::WaitSlot;

pub(crate) use self::recv::Rx;
use crate::handles::HandleCount;
use crate::permits::{MAX_PERMITS, Permits};

/// What diagnostics call a channel's three queues.
pub(crate) struct Labels {
    pub send: &'static str,
    pub recv: &'static str,
    pub closed: &'static str,
}

/// Where receivers wait. A channel uses one place or the other, and its senders need not know which.
pub(crate) struct RecvWaiters {
    /// For the receiver of `mpsc`.
    only: WaitSlot,
    /// For those of `mpmc`. Each carries its `WaitKind` as a number.
    queue: WaitQueue<usize>,
    label: &'static str,
}

impl RecvWaiters {
    #[cold]
    pub fn wake_all(&self) {
        self.only.wake();
        self.queue.wake_all();
    }
}

pub(crate) struct Channel<T> {
    messages: RefCell<VecDeque<T>>,
    /// These are the channel's free room, and are closed when the receiving side is.
    permits: Permits,
    pub capacity: usize,
    is_bounded: bool,
    pub recv_waiters: RecvWaiters,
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
    new(Some(capacity), labels)
}

pub(crate) fn unbounded<T>(labels: &Labels) -> (Rc<Channel<T>>, Rx<T>) {
    new(None, labels)
}

fn new<T>(bound: Option<usize>, labels: &Labels) -> (Rc<Channel<T>>, Rx<T>) {
    let capacity = bound.unwrap_or(MAX_PERMITS);
    let channel = Rc::new(Channel {
        messages: RefCell::default(),
        permits: Permits::new(capacity, labels.send),
        capacity,
        is_bounded: bound.is_some(),
        recv_waiters: RecvWaiters {
            only: WaitSlot::new(),
            queue: WaitQueue::labelled(labels.recv),
            label: labels.recv,
        },
        close_waiters: WaitQueue::labelled(labels.closed),
        senders: HandleCount::default(),
        weak_senders: HandleCount::default(),
        receivers: HandleCount::default(),
    });
    (Rc::clone(&channel), Rx::new(channel))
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

    /// Gives back the room of `count` messages that have left the channel.
    #[inline(always)]
    fn free_room(&self, count: usize) {
        if self.is_bounded {
            self.release(count);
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
