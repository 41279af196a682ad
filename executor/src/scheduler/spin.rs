//! Watching the mailbox for a moment before a sleep.
//!
//! When threads answer each other at once, the system's sleep and wake cost far more than the wait.
//! A spin that finds no mail is wasted, so each one doubles the number of sleeps that go without.

use std::cell::Cell;
use std::hint::spin_loop;
use std::time::Duration;

use crate::base::platform::{IS_WEB, Instant};
use crate::mailbox::Mailbox;

/// About as long as it takes to wake another thread and have its answer.
const SPIN_TIME: Duration = Duration::from_micros(20);
const MOST_SKIPS: u32 = 1024;

#[derive(Default)]
pub(super) struct Spin {
    /// Whether the last sleep or spin ended with mail. An executor that gets none never spins.
    had_mail: Cell<bool>,
    /// How many chances to spin were to be skipped after the last wasted spin, and how many still are.
    skips: Cell<u32>,
    skips_left: Cell<u32>,
}

impl Spin {
    /// As [`Mailbox::sleep`].
    pub fn then_sleep(&self, mailbox: &Mailbox, timeout: Option<Duration>) {
        let has_time = !IS_WEB && timeout.is_none_or(|timeout| timeout > SPIN_TIME);
        if has_time && self.is_worth_a_try() {
            let start = Instant::now();
            while !mailbox.has_mail() && start.elapsed() < SPIN_TIME {
                spin_loop();
            }
            self.note_spin(mailbox.has_mail());
            // The run loop comes back with a new timeout, if there is still nothing to do.
        } else {
            mailbox.sleep(timeout);
        }
        self.had_mail.set(mailbox.has_mail());
    }

    fn is_worth_a_try(&self) -> bool {
        let skips_left = &self.skips_left;
        self.had_mail.get() && skips_left.replace(skips_left.get().saturating_sub(1)) == 0
    }

    fn note_spin(&self, found_mail: bool) {
        self.skips.update(|skips| match found_mail {
            true => 0,
            false => (2 * skips).clamp(1, MOST_SKIPS),
        });
        self.skips_left.set(self.skips.get());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spins_in(spin: &Spin, sleeps: u32, finds_mail: bool) -> usize {
        let spins = (0..sleeps).filter(|_| spin.is_worth_a_try());
        spins.inspect(|_| spin.note_spin(finds_mail)).count()
    }

    #[test]
    fn only_an_executor_whose_mail_comes_quickly_keeps_spinning() {
        let spin = Spin::default();
        assert_eq!(spins_in(&spin, 100, true), 0);
        spin.had_mail.set(true);
        assert_eq!(spins_in(&spin, 100, true), 100);
        assert_eq!(spins_in(&spin, 10_000, false), 19);
        assert!(spins_in(&spin, 10_000, true) >= 10_000 - MOST_SKIPS as usize);
    }
}
