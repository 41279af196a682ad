//! The state of the poll in progress, in plain thread-local integers, so that a yield, a
//! checkpoint and the budget never have to reach the executor.

use std::cell::Cell;

use crate::key::{Id, Key};

/// How many operations that are ready at once a task may do in one poll.
pub(crate) const BUDGET: u32 = 128;

bitflags::bitflags! {
    /// What has happened during this poll. One byte, for the reason that `FlagCell` gives.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Events: u8 {
        /// The task woke itself.
        const WOKEN = 1;
        const EXITED = 1 << 1;
        /// A checkpoint has started the quantum.
        const TIMED = 1 << 2;
        /// The budget has refused an operation.
        const REFUSED = 1 << 3;
        /// Inside `task::unconstrained`.
        const UNCONSTRAINED = 1 << 4;
        /// One of our yields woke a waker that is not the task's own, such as a pool task's.
        #[cfg(feature = "pool")]
        const GAVE_WAY = 1 << 6;
    }
}

// In this order, `begin` resets both counts with one store. They are 32 bits wide, as a loop that
// counts down a narrower one in memory waits several cycles for each of its own stores.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Turn {
    key: Cell<Key>,
    /// The whole id of the task that `key` names.
    pub id: Cell<Option<Id>>,
    pub budget: Cell<u32>,
    /// How many checkpoints may pass before one looks at the quantum.
    pub checkpoints: Cell<u32>,
    pub events: Cell<Events>,
    pub refusals: Cell<u16>,
    /// Whether a yield has to ask about `skip_first_yield`.
    pub may_skip_yield: Cell<bool>,
}

thread_local! {
    static TURN: Turn = const {
        Turn {
            key: Cell::new(Key::NONE),
            id: Cell::new(None),
            checkpoints: Cell::new(0),
            budget: Cell::new(BUDGET),
            events: Cell::new(Events::empty()),
            refusals: Cell::new(0),
            may_skip_yield: Cell::new(false),
        }
    };
}

#[inline]
pub(crate) fn with<R>(act: impl FnOnce(&Turn) -> R) -> R {
    // Unlike `with`, `try_with` is inlined into other crates.
    TURN.try_with(act).expect("it has no destructor")
}

#[inline]
pub(crate) fn begin(key: Key) {
    with(|turn| {
        turn.key.set(key);
        turn.checkpoints.set(0);
        turn.budget.set(BUDGET);
        turn.events.set(Events::empty());
    });
}

/// A turn lasts until the next begins. Call this before any code that belongs to no task.
#[inline]
pub(super) fn end() {
    with(|turn| {
        turn.key.set(Key::NONE);
        turn.id.set(None);
    });
}

/// The id of the task being polled.
#[inline]
pub(crate) fn id() -> Option<Id> {
    with(|turn| turn.id.get())
}

/// The key of the task being polled, or [`Key::NONE`].
#[inline]
pub(crate) fn key() -> Key {
    with(|turn| turn.key.get())
}

#[inline]
pub(crate) fn events() -> Events {
    with(|turn| turn.events.get())
}

#[inline]
pub(crate) fn note(event: Events) {
    with(|turn| turn.events.update(|events| events | event));
}

/// Keeps the turn of an outer executor's task safe while an inner executor runs.
pub(super) struct Suspended(Turn);

impl Suspended {
    pub fn new(may_skip_yield: bool) -> Self {
        let outer = with(Turn::clone);
        begin(Key::NONE);
        end();
        with(|turn| turn.may_skip_yield.set(may_skip_yield));
        Self(outer)
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        with(|turn| {
            turn.key.set(self.0.key.get());
            turn.id.set(self.0.id.get());
            turn.checkpoints.set(self.0.checkpoints.get());
            turn.budget.set(self.0.budget.get());
            turn.events.set(self.0.events.get());
            turn.refusals.set(self.0.refusals.get());
            turn.may_skip_yield.set(self.0.may_skip_yield.get());
        });
    }
}
