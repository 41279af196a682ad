//! Watching for an event for a moment before a sleep.
//!
//! When threads answer each other at once, the system's sleep and wake cost far more than the wait.
//! A spin that finds no event is wasted, so each one doubles the number of sleeps that go without.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::Duration;

use super::platform::{IS_WEB, Instant};

/// About as long as it takes to wake another thread and have its answer.
const SPIN_TIME: Duration = Duration::from_micros(20);
const MOST_SKIPS: u32 = 1024;

#[derive(Default)]
pub(crate) struct Spin {
    /// Whether the last sleep or spin ended with an event. An executor that gets none never spins.
    had_event: Cell<bool>,
    /// How many chances to spin were to be skipped after the last wasted spin, and how many still are.
    skips: Cell<u32>,
    skips_left: Cell<u32>,
}

impl Spin {
    /// Whether to spin in place of a sleep of up to `timeout`. If that finds nothing, the run loop comes
    /// back to sleep.
    pub fn is_worth_a_try(&self, timeout: Option<Duration>) -> bool {
        let has_time = !IS_WEB && timeout.is_none_or(|timeout| timeout > SPIN_TIME);
        let skips_left = &self.skips_left;
        has_time
            && self.had_event.get()
            && skips_left.replace(skips_left.get().saturating_sub(1)) == 0
    }

    /// Spins until `has_event`, or for a short time.
    pub fn until(&self, mut has_event: impl FnMut() -> bool) {
        let start = Instant::now();
        while !has_event() && start.elapsed() < SPIN_TIME {
            spin_loop();
        }
        self.note_spin(has_event());
    }

    pub fn note_sleep(&self, had_event: bool) {
        self.had_event.set(had_event);
    }

    fn note_spin(&self, found_event: bool) {
        self.had_event.set(found_event);
        self.skips.update(|skips| match found_event {
            true => 0,
            false => (2 * skips).clamp(1, MOST_SKIPS),
        });
        self.skips_left.set(self.skips.get());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every sleep ends with an event, which a spin finds if it `is_quick`.
    fn spins_in(spin: &Spin, sleeps: u32, is_quick: bool) -> usize {
        let spins = |_: &u32| {
            let spins = spin.is_worth_a_try(None);
            if spins {
                spin.until(|| is_quick);
            }
            spin.note_sleep(true);
            spins
        };
        (0..sleeps).filter(spins).count()
    }

    #[test]
    fn only_an_executor_whose_events_come_quickly_keeps_spinning() {
        let spin = Spin::default();
        assert!(!spin.is_worth_a_try(None));
        assert_eq!(spins_in(&spin, 100, true), 99);
        assert!(!spin.is_worth_a_try(Some(SPIN_TIME)));
        assert_eq!(spins_in(&spin, 10_000, false), 19);
        assert!(spins_in(&spin, 10_000, true) >= 10_000 - MOST_SKIPS as usize);
    }
}
