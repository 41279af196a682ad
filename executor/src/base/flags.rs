//! What the scheduler knows about a task, one bit a fact.
//!
//! ```text
//!   spawn --> QUEUED --pop--> running --Ready, exit, panic--> DONE
//!             ^ ^  |           |   |                           ^
//!             | |  v           |   +--yield, in a stack--+     | cancel
//!             | IN_POLICY      v Pending                 v     |
//!             +---wake---- waiting                    BEHIND  ABORTED <--abort-- any state
//!             +-------------------wake, pop--------------+
//! ```

use std::cell::Cell;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flags: u16 {
        /// Queued, being polled, or done: a wake-up has nothing to add.
        const QUEUED = 1;
        /// Has been forced to yield in a stack, and has not waited or yielded by choice since.
        const KEPT_PLACE = 1 << 1;
        /// Queued, and a `Policy` holds its token.
        const IN_POLICY = 1 << 14;
        /// Waits behind a stack. A wake-up from another task moves it to the top. Together with
        /// `QUEUED`, it is still in the stack, and an outside event has asked for it to be moved behind.
        const BEHIND = 1 << 2;
        /// Has been polled.
        const STARTED = 1 << 3;
        /// Has ended, and its future is dropped.
        const DONE = 1 << 4;
        /// Waits for the run loop to drop its future.
        const ABORTED = 1 << 9;
        /// Stands in for the future of `block_on`, which lives on the caller's stack.
        const ROOT = 1 << 8;
        /// Its join handle is gone.
        const DETACHED = 1 << 7;
        /// `Header::link` is an index into the table of extras, not the joiner's slot.
        const EXTRAS = 1 << 6;
        /// Its waker has been cloned, so anything at all may wake it.
        const WAKER_CLONED = 1 << 5;
        /// `skip_first_yield` has had its effect.
        const SKIPPED_YIELD = 1 << 10;
        /// Why it is queued, until its `Policy` is told: it yielded.
        const BY_YIELD = 1 << 11;
        /// Why it is queued, until its `Policy` is told: something outside woke it.
        const BY_EVENT = 1 << 12;
        /// Its lane's `max_in_flight` has let it start.
        const ADMITTED = 1 << 13;
        /// Was cancelled, and its handle has not said so yet. The error is made only then.
        const CANCELLED = 1 << 15;
    }
}

/// A task's flags, changed through a shared reference.
///
/// They are two separate bytes, with all that the hot paths use in the first. The compiler sets a
/// bit of a wider integer with a one-byte store, and loading the whole right after stalls the
/// processor for longer than a yield takes.
pub(crate) struct FlagCell([Cell<u8>; 2]);

impl FlagCell {
    #[inline]
    pub fn new(flags: Flags) -> Self {
        Self(flags.bits().to_le_bytes().map(Cell::new))
    }

    #[inline]
    pub fn get(&self) -> Flags {
        Flags::from_bits_retain(u16::from(self.0[0].get()) | u16::from(self.0[1].get()) << 8)
    }

    #[inline]
    pub fn any(&self, flags: Flags) -> bool {
        let [low, high] = flags.bits().to_le_bytes();
        self.0[0].get() & low != 0 || self.0[1].get() & high != 0
    }

    #[inline]
    pub fn insert(&self, flags: Flags) {
        self.change(Flags::empty(), flags);
    }

    #[inline]
    pub fn remove(&self, flags: Flags) {
        self.change(flags, Flags::empty());
    }

    #[inline]
    pub fn change(&self, remove: Flags, insert: Flags) {
        let (remove, insert) = (remove.bits().to_le_bytes(), insert.bits().to_le_bytes());
        self.0[0].update(|byte| byte & !remove[0] | insert[0]);
        self.0[1].update(|byte| byte & !remove[1] | insert[1]);
    }
}
