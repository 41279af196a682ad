//! One direction of a descriptor: whether it is ready, and who waits for it.
//!
//! The system reports only changes, so readiness must be remembered, and two races must not lose it:
//!
//! - An event may come between a call that would block and the note of that. So the state counts events,
//!   and the note is made only if the state is still what it was before the call.
//! - An event may come as a task begins to wait. The event changes the state and then takes the waiters'
//!   lock; the task takes the lock and then reads the state. So one of them sees the other.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Instant;

#[cfg(all(test, fred_loom))]
use loom::sync::{Mutex, MutexGuard, atomic::AtomicUsize};
#[cfg(not(all(test, fred_loom)))]
use std::sync::{Mutex, MutexGuard, atomic::AtomicUsize};

use super::rounds::wake;
use super::waiters::{WaiterId, Waiters};
use crate::base::IgnorePoison;
use crate::wait::waker::Wakeup;

bitflags::bitflags! {
    /// With neither `READY` nor `BLOCKED`, no call has blocked and no event has come.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Readiness: usize {
        const READY = 1;
        const BLOCKED = 1 << 1;
        /// Something follows the data, or lies within it: an end, an error or an urgent mark.
        const IRREGULAR = 1 << 2;
        /// The system's events are ignored until the reactor's own timer says to try again.
        const BACKING_OFF = 1 << 3;
        /// The bits from here up count events.
        const EVENT = 1 << 4;
    }
}

impl Readiness {
    pub fn is_blocked(self) -> bool {
        self.contains(Self::BLOCKED)
    }

    /// Whether a transfer that moves fewer bytes than were asked for means that the next would block.
    pub fn trusts_short_transfer(self) -> bool {
        self & (Self::READY | Self::IRREGULAR) == Self::READY
    }

    fn blocked(self) -> Self {
        self.difference(Self::READY) | Self::BLOCKED
    }

    fn after_event(self) -> Self {
        let counted = Self::from_bits_retain(self.bits().wrapping_add(Self::EVENT.bits()));
        counted.difference(Self::BLOCKED | Self::BACKING_OFF) | Self::READY
    }
}

#[derive(Default)]
pub(super) struct Direction {
    readiness: AtomicUsize,
    waiters: Mutex<Waiters>,
}

impl Direction {
    #[inline]
    pub fn readiness(&self) -> Readiness {
        Readiness::from_bits_retain(self.readiness.load(Acquire))
    }

    /// Tells whether `change` gave a new state.
    fn update(&self, change: impl Fn(Readiness) -> Option<Readiness>) -> bool {
        let change = |bits| change(Readiness::from_bits_retain(bits)).map(|new| new.bits());
        self.readiness.fetch_update(AcqRel, Acquire, change).is_ok()
    }

    pub fn waiters(&self) -> MutexGuard<'_, Waiters> {
        self.waiters.lock().ignore_poison()
    }

    /// A call would block. `before` is the readiness from before that call.
    #[inline]
    pub fn note_blocked(&self, before: Readiness) {
        self.update(|now| (now == before).then(|| now.blocked()));
    }

    /// Notes an event. If that returns true, there are waiters to wake.
    pub fn note_event(&self, is_irregular: bool) -> bool {
        self.update(|mut now| {
            now.set(
                Readiness::IRREGULAR,
                is_irregular || now.contains(Readiness::IRREGULAR),
            );
            Some(if now.contains(Readiness::BACKING_OFF) {
                now
            } else {
                now.after_event()
            })
        });
        !self.waiters().is_empty()
    }

    /// Blocks until `note_retry`, and tells whether it was not doing so already.
    pub fn back_off(&self) -> bool {
        self.update(|now| {
            (!now.contains(Readiness::BACKING_OFF)).then(|| now.blocked() | Readiness::BACKING_OFF)
        })
    }

    /// As `note_event`, but this also ends a back-off.
    pub fn note_retry(&self) -> bool {
        self.update(|now| Some(now.after_event()));
        !self.waiters().is_empty()
    }

    /// Joins the waiters, and returns true, unless this is no longer blocked. A future passes the
    /// place where it keeps its id.
    pub fn wait(&self, future: Option<&mut Option<WaiterId>>, wakeup: Wakeup) -> bool {
        let mut waiters = self.waiters();
        if !self.readiness().is_blocked() {
            return false;
        }
        let swept = waiters
            .may_need_sweep()
            .then(|| waiters.sweep(Instant::now()));
        let id = match future {
            Some(id) => *id.get_or_insert_with(|| waiters.new_future()),
            None => WaiterId::of_caller(&wakeup),
        };
        let _replaced = waiters.insert(id, wakeup);
        drop(waiters);
        if let Some((to_wake, _to_drop)) = swept {
            to_wake.into_iter().for_each(wake);
        }
        true
    }

    pub fn cancel(&self, id: WaiterId) {
        let _removed = self.waiters().remove(id);
    }

    /// Takes the next waiter to wake, while this is ready, and tells whether more follow it.
    pub fn next_to_wake(&self) -> Option<(Wakeup, bool)> {
        let mut waiters = self.waiters();
        let wakeup = (!self.readiness().is_blocked()).then(|| waiters.pop())??;
        Some((wakeup, !waiters.is_empty()))
    }
}

#[cfg(all(test, fred_loom))]
mod loom_tests {
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicUsize;
    use loom::thread;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;
    use crate::base::Key;

    /// Tries to take a message as a socket's read does, and tells whether it is left waiting.
    fn read(direction: &Direction, messages: &AtomicUsize, task: usize) -> bool {
        loop {
            let before = direction.readiness();
            if before.is_blocked() {
                if direction.wait(None, Wakeup::Task(Key(task))) {
                    return true;
                }
            } else if messages.fetch_update(SeqCst, SeqCst, |left| Some(left.saturating_sub(1)))
                != Ok(0)
            {
                return false;
            } else {
                direction.note_blocked(before);
            }
        }
    }

    #[test]
    fn no_reader_sleeps_beside_a_message() {
        for readers in 1..=2 {
            let mut model = loom::model::Builder::new();
            model.preemption_bound = Some(3);
            model.check(move || {
                let shared = Arc::new((Direction::default(), AtomicUsize::new(0)));
                let start = |task| {
                    let shared = Arc::clone(&shared);
                    thread::spawn(move || read(&shared.0, &shared.1, task))
                };
                let threads: Vec<_> = (1..=readers).map(start).collect();
                let (direction, messages) = &*shared;
                messages.fetch_add(1, SeqCst);
                let mut woken = 0;
                if direction.note_event(false) {
                    woken = std::iter::from_fn(|| direction.next_to_wake()).count();
                }
                let waiting = threads.into_iter().map(|thread| thread.join().unwrap());
                let waiting = waiting.filter(|&waits| waits).count();
                assert!(messages.load(SeqCst) == 0 || woken == waiting);
            });
        }
    }
}
