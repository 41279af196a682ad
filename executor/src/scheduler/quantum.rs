//! When a checkpoint yields.
//!
//! Reading the clock costs as much as several yields, so most checkpoints only count down. The
//! count between readings doubles while readings come close together.

use std::cell::Cell;
use std::time::Instant;

use super::Core;
use super::turn::{self, Events};

/// The most checkpoints between two readings, and so the most by which a quantum can overrun.
const MAX_STRIDE: u16 = 256;

#[derive(Default)]
pub(super) struct Quantum {
    /// When `run_for` must return.
    pub cut_off: Cell<Option<Instant>>,
    started: Cell<Option<Instant>>,
    /// How many checkpoints this poll has passed.
    passed: Cell<u64>,
    stride: Cell<u16>,
}

impl Core {
    /// Whether the running task should yield. If not, sets how many checkpoints may pass unasked.
    pub fn quantum_is_spent(&self) -> bool {
        let (quantum, length) = (&self.quantum, self.settings.quantum);
        if !turn::events().contains(Events::TIMED) {
            turn::note(Events::TIMED);
            quantum.started.set(None);
            quantum.passed.set(0);
            quantum.stride.set(1);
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
        let stride = stride.min(MAX_STRIDE.into()) as u16;
        quantum.stride.set(stride);
        turn::with(|turn| turn.checkpoints.set(stride.saturating_sub(1)));
        stride == 0
    }
}
