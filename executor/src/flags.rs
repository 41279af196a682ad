//! What the scheduler knows about a task, one bit a fact.
//!
//! ```text
//!              spawn                 pop              Ready, exit, panic
//!                |                    |                       |
//!                +----> QUEUED -------+----> running ---------+----> DONE
//!                       ^  ^ |                |   |                   ^
//!                  wake |  | | hand_over      |   | yield, in a       | reap, from
//!                       |  | v                |   v stack's lane      | any state
//!                       |  LISTED     Pending |  BEHIND               |
//!                       |                     v   | wake, pop      ABORTED
//!                       +------------------ parked+-> QUEUED
//! ```

use std::cell::Cell;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u16 {
        /// Queued, being polled, or done: a wake-up has nothing to add.
        const QUEUED = 1;
        /// Queued, and a `Policy` holds its token.
        const LISTED = 1 << 1;
        /// Waits behind a stack. A wake-up from another task moves it to the top.
        const BEHIND = 1 << 2;
        /// Has been polled.
        const STARTED = 1 << 3;
        /// Has ended, and its future is dropped.
        const DONE = 1 << 4;
        /// Waits for the run loop to drop its future.
        const ABORTED = 1 << 9;
        /// Stands in for the future of `block_on`, which lives on the caller's stack.
        const ROOT = 1 << 6;
        /// Its join handle is gone.
        const DETACHED = 1 << 7;
        /// `Header::link` is an index into the table of extras, not the joiner's slot.
        const EXTRAS = 1 << 8;
        /// Its waker has been cloned, so anything at all may wake it.
        const WAKER_KEPT = 1 << 5;
        /// `skip_first_yield` has had its effect.
        const SKIPPED_YIELD = 1 << 10;
        /// Why it is queued, until its `Policy` is told: it yielded.
        const BY_YIELD = 1 << 11;
        /// Why it is queued, until its `Policy` is told: something outside woke it.
        const BY_EVENT = 1 << 12;
    }
}

/// A task's flags, changed through a shared reference.
pub(crate) struct FlagCell(Cell<Flags>);

impl FlagCell {
    #[inline]
    pub fn new(flags: Flags) -> Self {
        Self(Cell::new(flags))
    }

    #[inline]
    pub fn get(&self) -> Flags {
        self.0.get()
    }

    #[inline]
    pub fn any(&self, flags: Flags) -> bool {
        self.get().intersects(flags)
    }

    #[inline]
    pub fn insert(&self, flags: Flags) {
        self.0.set(self.get() | flags);
    }

    #[inline]
    pub fn remove(&self, flags: Flags) {
        self.change(flags, Flags::empty());
    }

    #[inline]
    pub fn change(&self, remove: Flags, insert: Flags) {
        self.0.set(self.get().difference(remove) | insert);
    }
}
