//! The wakers that tasks are lent, and how our own waits keep one.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Waker;

use super::current_poll::{self, Events};
use crate::base::{Flags, Key, discard, panic_text, print_failure};
use crate::raw::{Route, Wakers};

/// Takes a wake-up to its task. The scheduler implements [`Route`] for it, so that this layer can
/// wake tasks with no indirect call and with no knowledge of the scheduler.
pub(crate) struct Router;

pub(crate) static WAKERS: Wakers = Wakers::new::<Router>();

/// The waker that a task gets for one poll.
#[inline]
pub(crate) fn lend(key: Key, flags: Flags) -> ManuallyDrop<Waker> {
    WAKERS.waker(key, flags.contains(Flags::WAKER_CLONED))
}

/// Whether `waker` is that of the task being polled.
#[inline(always)]
pub(crate) fn is_own(waker: &Waker) -> bool {
    WAKERS.key_of(waker) == Some(current_poll::key())
}

/// The key of the task being polled, if `waker` is that task's own.
#[inline(always)]
pub(crate) fn own_key(waker: &Waker) -> Option<Key> {
    is_own(waker).then(current_poll::key)
}

/// `wake_by_ref` for a yield, without the indirect call when a task wakes itself.
#[inline]
pub(crate) fn wake_for_yield(waker: &Waker) {
    #[inline(never)]
    fn yield_to_foreign(waker: &Waker) {
        current_poll::note(Events::FOREIGN_YIELD);
        waker.wake_by_ref();
    }
    match own_key(waker) {
        Some(_) => current_poll::note(Events::WOKEN),
        None => yield_to_foreign(waker),
    }
}

/// Wakes a waiter's foreign waker, and prints its panic. Unwinding would strand the other waiters,
/// and any permits meant for them.
#[inline(never)]
pub(crate) fn wake_foreign(waker: Waker) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| waker.wake())) {
        print_failure(format_args!("a waker panicked: {}", panic_text(&panic)));
        discard(panic);
    }
}

/// A waker as our own waits keep it. A task's own waker is not cloned, so the task is not marked as
/// reachable from outside. Its holder must therefore be on this thread, or must itself keep the
/// executor from reporting a deadlock.
#[derive(Clone)]
pub(crate) enum Wakeup {
    Task(Key),
    Foreign(Waker),
}

impl Wakeup {
    #[inline]
    pub fn new(waker: &Waker) -> Self {
        own_key(waker).map_or_else(|| Self::Foreign(waker.clone()), Self::Task)
    }

    /// The task that it wakes, if that is known.
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Task(key) => Some(*key),
            Self::Foreign(waker) => WAKERS.key_of(waker),
        }
    }

    #[inline]
    pub fn will_wake(&self, waker: &Waker) -> bool {
        match self {
            Self::Task(key) => WAKERS.key_of(waker) == Some(*key),
            Self::Foreign(kept) => kept.will_wake(waker),
        }
    }

    #[inline]
    pub fn wake(self) {
        // Unlike `Router::wake`, this leaves the compiler to judge whether to inline it.
        #[inline]
        fn wake_by_key(key: Key) {
            Router::wake(key);
        }
        match self {
            Self::Task(key) => wake_by_key(key),
            Self::Foreign(waker) => waker.wake(),
        }
    }
}
