//! One direction of a descriptor: whether it is ready, and who waits for it.

use std::cell::Cell;

use super::poll_waiters::PollWaiters;
use crate::scheduler::hooks::Hooks;
use crate::wait::WaitQueue;

/// Whether an operation would block. This must be remembered, as the system reports only changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Readiness {
    /// No operation has blocked, and no event has come.
    Unknown,
    Ready,
    Blocked,
}

pub(super) struct Direction {
    pub readiness: Cell<Readiness>,
    /// The other end has closed, and no further event will come.
    pub is_closed: Cell<bool>,
    pub waiters: WaitQueue,
    pub polled: PollWaiters,
}

impl Direction {
    pub fn new(label: &'static str) -> Self {
        Self {
            readiness: Cell::new(Readiness::Unknown),
            is_closed: Cell::new(false),
            waiters: WaitQueue::labelled(label),
            polled: PollWaiters::default(),
        }
    }

    pub fn is_waited_on(&self, hooks: Hooks<'_>) -> bool {
        if !self.waiters.is_empty() {
            self.polled.forget_stale(hooks, &self.waiters);
        }
        !self.waiters.is_empty()
    }

    pub fn hear(&self, is_ready: bool, is_closed: bool) {
        self.is_closed.update(|was_closed| was_closed || is_closed);
        if is_ready || is_closed {
            self.readiness.set(Readiness::Ready);
            self.waiters.wake_all();
        }
    }
}

/// The direction for reading comes first, and the one for writing second.
pub(super) type Directions = [Direction; 2];
