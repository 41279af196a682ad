//! The panic of a refused spawn.
//!
//! At `max_tasks`, every task of a wide tree is refused in turn. Each of them unwinds with the same
//! payload, but only the first goes through the panic hook, and the rest are counted.

use std::cell::{Cell, RefCell};
use std::panic::{Location, resume_unwind};
use std::time::Duration;

use super::context;
use crate::base::platform::Instant;
use crate::base::{Refusal, Repeats, print_failure};

/// How long one printed refusal speaks for the others. A server's run never ends, and its log must
/// show each overload.
const QUIET_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Refusals {
    /// The last refusal of this run that the hook was given, and when.
    shown: Cell<Option<(Refusal, Instant)>>,
    repeats: RefCell<Repeats>,
}

impl Refusals {
    /// Counts `refusal` if it repeats the one that was shown, and tells whether it did.
    fn count(&self, refusal: Refusal, location: &'static Location<'static>, now: Instant) -> bool {
        let is_repeat = self
            .shown
            .get()
            .is_some_and(|(shown, when)| shown == refusal && now - when < QUIET_TIME);
        if is_repeat {
            self.repeats.borrow_mut().add(location);
        } else {
            self.print_count();
            self.shown.set(Some((refusal, now)));
        }
        is_repeat
    }

    #[inline]
    pub fn run_ended(&self) {
        if self.shown.get().is_some() {
            self.print_count();
        }
    }

    #[cold]
    fn print_count(&self) {
        self.shown.set(None);
        if let Some(line) = self
            .repeats
            .take()
            .summary("refused spawn", "panicked", "at")
        {
            print_failure(line);
        }
    }
}

impl Refusal {
    #[cold]
    #[track_caller]
    pub fn raise(self) -> ! {
        let location = Location::caller();
        // Outside a run nothing would print the count, so the hook gets every refusal.
        let is_counted = context::with_running(|core| {
            core.is_some_and(|core| core.refusals.count(self, location, Instant::now()))
        });
        if is_counted {
            resume_unwind(Box::new(self.to_string()));
        }
        panic!("{self}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_shown_again_after_the_quiet_time_or_if_it_differs() {
        let (refusals, start) = (Refusals::default(), Instant::now());
        let is_counted = |max_tasks, seconds| {
            let now = start + Duration::from_secs(seconds);
            refusals.count(Refusal::Full { max_tasks }, Location::caller(), now)
        };
        let counted = [0, 1, 9, 10, 19, 20].map(|seconds| is_counted(5, seconds));
        assert_eq!(counted, [false, true, true, false, true, false]);
        assert!(!is_counted(6, 20));
    }
}
