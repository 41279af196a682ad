//! The state of the poll in progress. It is in plain thread-local integers, so that a yield, a
//! checkpoint and the budget never have to reach the executor.

use std::cell::Cell;

use crate::base::{FreshDrops, Id, Key, TaskAddress};

/// How many operations that are ready at once a task may do in one poll.
pub(crate) const BUDGET: u32 = 128;
/// How many free locks it may take after that.
const OVERDRAFTS: u8 = 2;

bitflags::bitflags! {
    /// What has happened during this poll. It is one byte, for the reason that `FlagCell` gives.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Events: u8 {
        /// The task woke itself.
        const WOKEN = 1;
        /// The task has asked to end, by `exit` or with an error.
        const EXITED = 1 << 1;
        /// A checkpoint has started the quantum.
        const TIMED = 1 << 2;
        /// The budget has refused an operation.
        const REFUSED = 1 << 3;
        /// The poll is inside `task::unconstrained`.
        const UNCONSTRAINED = 1 << 4;
        /// One of our yields woke a waker that the executor did not lend, such as a pool task's.
        const FOREIGN_YIELD = 1 << 5;
        /// A checkpoint or the budget has made the task yield.
        const PREEMPTED = 1 << 6;
        /// The task has been given the extra budget.
        const EXTENDED = 1 << 7;
    }
}

// In this order, `begin` resets both counts with one store. They are 32 bits wide, as a loop that
// counts down a narrower one in memory waits several cycles for each of its own stores.
#[derive(Clone)]
#[repr(C)]
struct State {
    key: Cell<Key>,
    id: Cell<Option<Id>>,
    budget: Cell<u32>,
    /// How many checkpoints may pass before one looks at the quantum.
    checkpoints: Cell<u32>,
    events: Cell<Events>,
    /// This and `overdrafts` are stale until `REFUSED` is set, which spares each poll their reset.
    refusals: Cell<u16>,
    overdrafts: Cell<u8>,
    /// What each poll of this run gets once it has spent `BUDGET`.
    extra_budget: Cell<u32>,
    /// Whether a yield has to ask about `skip_first_yield`.
    may_skip_yield: Cell<bool>,
    /// Whether a task of this run has woken itself through its waker, and not by one of our yields.
    has_self_wake: Cell<bool>,
}

impl State {
    const fn outside_any_poll() -> Self {
        Self {
            key: Cell::new(Key::NONE),
            id: Cell::new(None),
            budget: Cell::new(BUDGET),
            checkpoints: Cell::new(0),
            events: Cell::new(Events::empty()),
            refusals: Cell::new(0),
            overdrafts: Cell::new(0),
            extra_budget: Cell::new(0),
            may_skip_yield: Cell::new(false),
            has_self_wake: Cell::new(false),
        }
    }

    fn swap(&self, other: &Self) {
        self.key.swap(&other.key);
        self.id.swap(&other.id);
        self.budget.swap(&other.budget);
        self.checkpoints.swap(&other.checkpoints);
        self.events.swap(&other.events);
        self.refusals.swap(&other.refusals);
        self.extra_budget.swap(&other.extra_budget);
        self.overdrafts.swap(&other.overdrafts);
        self.may_skip_yield.swap(&other.may_skip_yield);
        self.has_self_wake.swap(&other.has_self_wake);
    }
}

#[inline]
fn with<R>(act: impl FnOnce(&State) -> R) -> R {
    thread_local!(static STATE: State = const { State::outside_any_poll() });
    // Unlike `with`, `try_with` is inlined into other crates.
    STATE.try_with(act).expect("it has no destructor")
}

/// A poll of `task` begins. Its state lasts until the next `begin` or `end`.
#[inline]
pub(crate) fn begin(task: TaskAddress) {
    with(|state| state.id.set(Some(task.id)));
    restart(task.key);
}

/// As `begin`, but keeps the id.
#[inline]
pub(crate) fn restart(key: Key) {
    with(|state| {
        state.key.set(key);
        state.checkpoints.set(0);
        state.budget.set(BUDGET);
        state.events.set(Events::empty());
    });
}

/// Call this before any code that belongs to no task.
#[inline]
pub(crate) fn end() {
    with(|state| (state.key.set(Key::NONE), state.id.set(None)));
}

/// The key of the task being polled, or [`Key::NONE`].
#[inline]
pub(crate) fn key() -> Key {
    with(|state| state.key.get())
}

#[inline]
pub(crate) fn id() -> Option<Id> {
    with(|state| state.id.get())
}

#[inline]
pub(crate) fn events() -> Events {
    with(|state| state.events.get())
}

#[inline]
pub(crate) fn has(event: Events) -> bool {
    events().contains(event)
}

#[inline]
pub(crate) fn note(event: Events) {
    with(|state| state.events.update(|events| events | event));
}

#[inline]
pub(crate) fn forget(event: Events) {
    with(|state| state.events.update(|events| events - event));
}

#[inline]
pub(crate) fn note_self_wake() {
    note(Events::WOKEN);
    with(|state| state.has_self_wake.set(true));
}

pub(crate) fn has_self_wake() -> bool {
    with(|state| state.has_self_wake.get())
}

#[inline]
fn count_down(count: &Cell<u32>) -> bool {
    count
        .get()
        .checked_sub(1)
        .map(|left| count.set(left))
        .is_some()
}

/// Spends a unit of the budget, and tells whether there was one.
#[inline]
pub(crate) fn spend_budget() -> bool {
    with(|state| count_down(&state.budget))
}

#[inline]
pub(crate) fn budget() -> u32 {
    with(|state| state.budget.get())
}

#[inline]
pub(crate) fn set_budget(budget: u32) {
    with(|state| state.budget.set(budget));
}

pub(crate) fn set_extra_budget(budget: u32) {
    with(|state| state.extra_budget.set(budget));
}

/// The extra budget that this poll has yet to be given.
pub(crate) fn extra_budget() -> u32 {
    with(|state| {
        if has(Events::EXTENDED) {
            0
        } else {
            state.extra_budget.get()
        }
    })
}

/// Counts an operation that the budget has refused, and returns this poll's count, which wraps.
pub(crate) fn count_refusal() -> u16 {
    with(|state| {
        if !has(Events::REFUSED) {
            note(Events::REFUSED);
            state.refusals.set(0);
            state.overdrafts.set(OVERDRAFTS);
        }
        state.refusals.update(|count| count.wrapping_add(1));
        state.refusals.get()
    })
}

/// Tells whether the operation that has just been refused may go ahead all the same.
pub(crate) fn overdraw() -> bool {
    with(|state| {
        state
            .overdrafts
            .replace(state.overdrafts.get().saturating_sub(1))
            != 0
    })
}

/// Counts a checkpoint, and tells whether it may pass without a look at the quantum.
#[inline]
pub(crate) fn pass_checkpoint() -> bool {
    with(|state| count_down(&state.checkpoints))
}

/// Sets how many checkpoints may pass like that, and returns the old number.
#[inline]
pub(crate) fn allow_checkpoints(count: u32) -> u32 {
    with(|state| state.checkpoints.replace(count))
}

#[inline]
pub(crate) fn may_skip_yield() -> bool {
    with(|state| state.may_skip_yield.get())
}

pub(crate) fn set_may_skip_yield(may: bool) {
    with(|state| state.may_skip_yield.set(may));
}

/// Keeps the state of an outer executor's poll safe while an inner executor runs.
pub(crate) struct Suspended(
    State,
    #[expect(dead_code, reason = "it is held for its drop")] FreshDrops,
);

impl Suspended {
    pub fn new() -> Self {
        let outer = State::outside_any_poll();
        with(|state| state.swap(&outer));
        Self(outer, FreshDrops::new())
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        with(|state| state.swap(&self.0));
    }
}
