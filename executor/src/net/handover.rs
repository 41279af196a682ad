//! The waiters that the helper has taken from their sockets, on their way to being woken.
//!
//! A wake runs foreign code: a waker, or the callback by which a host hears of mail. That may wait for a
//! lock which the host holds while it calls the executor, so the helper must not hold the poller meanwhile.
//! It takes one waiter at a time from here, and an owner that comes back wakes whatever is left.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::rounds::wake;
use crate::base::{Flags, Key, Trim};
use crate::wait::waker::{Wakeup, lend};

/// A wake that has lasted this long is taken to be waiting for the owner's thread.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Handover {
    waiters: VecDeque<Wakeup>,
    /// When the helper began the wake that it has not yet come back from.
    waking_since: Option<Instant>,
    /// The task that this wake is for. The owner wakes it too, as its mail may not have been posted yet.
    task: Option<Key>,
}

impl Handover {
    pub fn add(&mut self, wakeup: Wakeup) {
        self.waiters.push_back(wakeup);
    }

    /// The helper has ended its last wake, if any, and asks for the next.
    pub fn next_for_helper(&mut self) -> Option<Waker> {
        let next = self.waiters.pop_front();
        self.waiters.trim(0);
        self.waking_since = next.is_some().then(Instant::now);
        self.task = None;
        Some(match next? {
            Wakeup::Foreign(waker) => waker,
            Wakeup::Task(key) => {
                self.task = Some(key);
                ManuallyDrop::into_inner(lend(key, Flags::WAKER_CLONED))
            }
        })
    }

    /// Wakes all but a foreign waker that the helper has in hand, and tells whether there was anybody.
    pub fn wake_rest(&mut self) -> bool {
        let has_waiters = self.task.is_some() || !self.waiters.is_empty();
        if has_waiters {
            let task = self.task.take().map(Wakeup::Task);
            task.into_iter()
                .chain(self.waiters.drain(..))
                .for_each(wake);
        }
        has_waiters
    }

    /// If the helper is in a wake, the time until which it is worth waiting for that.
    pub fn wake_deadline(&self) -> Option<Instant> {
        self.waking_since.map(|since| since + PATIENCE)
    }
}
