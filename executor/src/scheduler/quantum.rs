//! When a checkpoint yields.
//!
//! Reading the clock costs as much as several yields, so most checkpoints only count down. The
//! count between readings doubles while readings come close together.

use std::cell::Cell;
use std::time::Instant;

use super::Core;
use super::turn::{self, Events};
use crate::flags::Flags;

/// The most checkpoints between two readings, and so the most by which a quantum can overrun.
const MAX_STRIDE: u32 = 256;

#[derive(Default)]
pub(super) struct Quantum {
    /// When `run_for` must return.
    pub cut_off: Cell<Option<Instant>>,
    started: Cell<Option<Instant>>,
    /// How many checkpoints this poll has passed.
    passed: Cell<u64>,
    stride: Cell<u32>,
    /// What is left of the stride, while a supervisor has every checkpoint come this far.
    unasked: Cell<u32>,
}

impl Core {
    /// The running task's checkpoint has counted down. Takes interrupts, and says whether to yield.
    pub fn checkpoint_yields(&self) -> bool {
        let verdict = self
            .supervisor()
            .map(|supervisor| supervisor.at_checkpoint(self))
            .unwrap_or_default();
        let unasked = &self.quantum.unasked;
        let is_spent = if turn::events().contains(Events::TIMED) && unasked.get() != 0 {
            unasked.update(|unasked| unasked - 1);
            false
        } else {
            let is_spent = self.quantum_is_spent();
            if is_spent && verdict.is_masked {
                self.restart_quantum();
            }
            unasked.set(if verdict.counts_each {
                turn::with(|turn| turn.checkpoints.take())
            } else {
                0
            });
            is_spent
        };
        if is_spent {
            self.samples.hasten();
            self.countdown.set(0);
            self.catch_up();
        }
        turn::events().contains(Events::EXITED)
            || !verdict.is_masked && (is_spent || self.must_suspend())
    }

    /// Has timers, sockets and mail looked at before the next poll, as this one may have been long.
    pub fn catch_up(&self) {
        self.look_at_sources_next();
        if self.mail_is_crowded.get() {
            self.countdown.set(0);
        }
    }

    /// Whether the run, or the running task, is to end once this poll returns.
    fn must_suspend(&self) -> bool {
        self.countdown.is_over()
            && (self.stopped.get()
                || !self.faults.borrow().is_empty()
                || self
                    .find(turn::key())
                    .is_some_and(|task| task.flags.any(Flags::ABORTED)))
    }

    fn restart_quantum(&self) {
        self.quantum.started.set(None);
        self.quantum.passed.set(0);
        self.quantum.stride.set(1);
    }

    /// If it is not, sets how many checkpoints may pass unasked.
    fn quantum_is_spent(&self) -> bool {
        let (quantum, length) = (&self.quantum, self.settings.quantum);
        if !turn::events().contains(Events::TIMED) {
            turn::note(Events::TIMED);
            self.restart_quantum();
        }
        let passed = quantum.passed.get() + u64::from(quantum.stride.get());
        quantum.passed.set(passed);

        let stride =
            if self.repeatable.get() || self.lane(self.heritage.get().lane).repeatable.get() {
                // One checkpoint counts as a microsecond.
                length.as_micros().saturating_sub(passed.into())
            } else {
                let now = Instant::now();
                let started = quantum.started.get().unwrap_or(now);
                quantum.started.set(Some(started));
                let used = now - started;
                let until_cut_off = quantum
                    .cut_off
                    .get()
                    .map_or(length, |cut_off| cut_off - now);
                let left = length.saturating_sub(used).min(until_cut_off);
                // Aim for halfway through what is left, at the pace so far.
                let pace = (used.as_nanos() as u64 / passed).max(1);
                let halfway = (left.as_nanos().min(u64::MAX.into()) as u64).div_ceil(2 * pace);
                halfway.min(passed).into()
            };
        let stride = stride.min(MAX_STRIDE.into()) as u32;
        quantum.stride.set(stride);
        turn::with(|turn| turn.checkpoints.set(stride.saturating_sub(1)));
        stride == 0
    }
}
