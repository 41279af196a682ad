//! A `Send` task's flags and its count of references, in one word, so that most steps in its life
//! take one atomic operation.
//!
//! ```text
//!              start               finish
//!   SCHEDULED -------> RUNNING ------------> DONE
//!     ^   ^            |     |
//!     |   '------------'     | suspend
//!     |   suspend, if it     v
//!     |   has been woken   neither
//!     '----------------------'
//!               wake
//! ```

#[cfg(not(all(test, fred_loom)))]
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

#[cfg(all(test, fred_loom))]
use loom::sync::atomic::AtomicUsize;

/// The task has been woken since its last poll began.
const SCHEDULED: usize = 1;
const RUNNING: usize = 1 << 1;
const DONE: usize = 1 << 2;
/// The handle to the output is alive.
const HANDLE: usize = 1 << 3;
/// The handle has left a waker in the task.
const JOINER: usize = 1 << 4;
/// The bits from this one up count the references.
const REFERENCE: usize = 1 << 5;

pub(super) struct State(AtomicUsize);

/// What is left to do for the thread that has finished a task.
pub(super) enum Finished {
    /// Nothing is. Its reference has been given up too.
    Released,
    WakeJoiner,
    DisposeOfOutput,
}

impl State {
    /// A scheduled task with two references: the one that runs it, and the handle's.
    #[inline]
    pub fn new() -> Self {
        Self(AtomicUsize::new(SCHEDULED | HANDLE | (2 * REFERENCE)))
    }

    /// Applies `change`, and returns the state before it.
    #[inline]
    fn update(&self, change: impl Fn(usize) -> usize) -> usize {
        let (Ok(before) | Err(before)) =
            self.0.fetch_update(AcqRel, Acquire, |it| Some(change(it)));
        before
    }

    /// Applies `change`, unless the task is done, and tells whether it has.
    #[inline]
    fn update_unless_done(&self, change: impl Fn(usize) -> usize) -> bool {
        let change = |state| (state & DONE == 0).then(|| change(state));
        self.0.fetch_update(AcqRel, Acquire, change).is_ok()
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.0.load(Acquire) & DONE != 0
    }

    #[inline]
    pub fn acquire(&self) {
        check_count(self.0.fetch_add(REFERENCE, Relaxed));
    }

    /// Gives up a reference, and tells whether it was the last.
    #[inline]
    pub fn release(&self) -> bool {
        // Only a reference can make another, so the last one needs no write.
        self.0.load(Acquire) / REFERENCE == 1
            || self.0.fetch_sub(REFERENCE, AcqRel) / REFERENCE == 1
    }

    /// Tells whether the caller must queue the task, for which it has then gained `references`.
    /// This writes even if nothing changes, so that the next poll sees what the caller has done.
    #[inline]
    pub fn wake(&self, references: usize) -> bool {
        let is_idle = |state| state & (SCHEDULED | RUNNING | DONE) == 0;
        let before = self.update(|state| match is_idle(state) {
            true => (state | SCHEDULED) + references * REFERENCE,
            false => state | SCHEDULED,
        });
        check_count(before);
        is_idle(before)
    }

    #[inline]
    pub fn start(&self) {
        self.0.fetch_add(RUNNING - SCHEDULED, Acquire);
    }

    /// Ends a poll, and tells whether the task was woken during it.
    #[inline]
    pub fn suspend(&self) -> bool {
        self.0.fetch_sub(RUNNING, AcqRel) & SCHEDULED != 0
    }

    #[inline]
    pub fn finish(&self) -> Finished {
        let next = |state| match state & (HANDLE | JOINER) {
            // The handle has a reference, so this one is not the last.
            HANDLE => (Finished::Released, REFERENCE),
            0 => (Finished::DisposeOfOutput, 0),
            _ => (Finished::WakeJoiner, 0),
        };
        next(self.update(|state| (state ^ (RUNNING | DONE)) - next(state).1)).0
    }

    /// Gives the handle the use of the joiner's place, unless the task is done.
    #[inline]
    pub fn withdraw_joiner(&self) -> bool {
        self.0.load(Acquire) & (JOINER | DONE) == 0 || self.update_unless_done(|it| it & !JOINER)
    }

    /// Leaves the joiner to whoever finishes the task, unless it is done.
    #[inline]
    pub fn publish_joiner(&self) -> bool {
        self.update_unless_done(|state| state | JOINER)
    }

    /// As `withdraw_joiner`, and also leaves the output to whoever finishes the task.
    #[inline]
    pub fn detach(&self) -> bool {
        self.update_unless_done(|state| state & !(HANDLE | JOINER))
    }
}

/// Like `Arc`, this aborts long before leaked references can make the count wrap.
#[inline]
fn check_count(state: usize) {
    if state > isize::MAX as usize {
        std::process::abort();
    }
}
