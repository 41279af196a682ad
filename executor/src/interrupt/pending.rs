//! What other threads share with an executor's interrupts.

use std::mem;
use std::sync::atomic::{AtomicU8, Ordering::*};
use std::sync::{Arc, Mutex};

use super::signal::{Signal, SignalSet};
use crate::base::{FailReason, IgnorePoison, TaskAddress};
use crate::mailbox::Address;
use crate::wait::current_poll;

/// This bit, beside those of the signals, says that there are tasks to fail.
const FAILURES: SignalSet = 1 << 7;

/// The signals and failures that have been raised. Unlike mail, they are also read at checkpoints.
pub(super) struct PendingSignals {
    pending: AtomicU8,
    failures: Mutex<Vec<(TaskAddress, FailReason)>>,
    executor: Address,
}

impl PendingSignals {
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

    pub fn take(&self, bit: SignalSet) -> bool {
        self.pending() & bit != 0 && self.pending.fetch_and(!bit, Acquire) & bit != 0
    }

    /// Has the task failed at the next safe point.
    pub fn post_failure(&self, task: TaskAddress, reason: FailReason) {
        self.failures.lock().ignore_poison().push((task, reason));
        self.raise(FAILURES);
    }

    pub fn take_failures(&self) -> Vec<(TaskAddress, FailReason)> {
        if !self.take(FAILURES) {
            return Vec::new();
        }
        mem::take(&mut *self.failures.lock().ignore_poison())
    }

    /// Sets `bits`, and gets the executor to look.
    pub fn raise(&self, bits: SignalSet) {
        self.pending.fetch_or(bits, Release);
        // If this is the executor's own thread, its very next checkpoint sees it.
        current_poll::allow_checkpoints(0);
        self.executor.mailbox.notify();
    }
}

/// Waking it makes the executor look at its interrupts.
impl std::task::Wake for PendingSignals {
    fn wake(self: Arc<Self>) {
        self.raise(0);
    }
}
