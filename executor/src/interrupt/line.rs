//! What other threads share with an executor's interrupts.

use std::mem;
use std::sync::atomic::{AtomicU8, Ordering::*};
use std::sync::{Arc, Mutex, MutexGuard};

use super::signal::{Signal, SignalSet};
use crate::join_error::Doom;
use crate::key::{Id, Key};
use crate::mailbox::Address;
use crate::poison::IgnorePoison;
use crate::scheduler::turn;

/// Beside the signals' bits: there are tasks to fail.
const FAILURES: SignalSet = 1 << 7;

/// Unlike mail, it is also read at checkpoints.
pub(super) struct Line {
    pending: AtomicU8,
    failures: Mutex<Vec<(Key, Id, Doom)>>,
    executor: Address,
}

impl Line {
    pub fn new(executor: Address) -> Self {
        Self {
            pending: AtomicU8::new(0),
            failures: Mutex::default(),
            executor,
        }
    }

    pub fn pending(&self) -> SignalSet {
        self.pending.load(Relaxed)
    }

    pub fn set(&self, signal: Signal) {
        self.pending.fetch_or(signal.bit(), Release);
    }

    pub fn take(&self, signal: Signal) -> bool {
        self.take_bit(signal.bit())
    }

    pub fn take_bit(&self, bit: SignalSet) -> bool {
        self.pending() & bit != 0 && self.pending.fetch_and(!bit, Acquire) & bit != 0
    }

    /// Has the task failed at the next safe point.
    pub fn post_failure(&self, key: Key, id: Id, doom: Doom) {
        self.failures().push((key, id, doom));
        self.ring(FAILURES);
    }

    pub fn take_failures(&self) -> Vec<(Key, Id, Doom)> {
        if !self.take_bit(FAILURES) {
            return Vec::new();
        }
        mem::take(&mut *self.failures())
    }

    fn failures(&self) -> MutexGuard<'_, Vec<(Key, Id, Doom)>> {
        self.failures.lock().ignore_poison()
    }

    /// Sets `bits`, and gets the executor to look.
    pub fn ring(&self, bits: SignalSet) {
        self.pending.fetch_or(bits, Release);
        // If this is the executor's own thread, its very next checkpoint sees it.
        turn::with(|turn| turn.checkpoints.set(0));
        self.executor.mailbox.ring();
    }
}

/// Waking it makes the executor look at its interrupts.
impl std::task::Wake for Line {
    fn wake(self: Arc<Self>) {
        self.ring(0);
    }
}
