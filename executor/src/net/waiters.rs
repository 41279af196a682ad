//! Who waits for one direction of a descriptor, in the order in which they came.

use std::ptr;
use std::task::Waker;
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;

use crate::base::{Key, trimmed_size};
use crate::wait::waker::Wakeup;

/// Abandoned waits are not looked for among fewer waiters than this.
const SWEEP_FROM: usize = 64;
/// Those that a sweep wakes get this long to wait again. If they were forgotten before they had run,
/// their return would cause the next sweep, and so on for ever.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum WaiterId {
    /// A future, which leaves when it is dropped. The number is its own.
    Future(u64),
    /// A caller of a `poll_` method, known only by its waker's two addresses. It never says that it has left.
    Caller(usize, usize),
}

impl WaiterId {
    pub fn of_caller(wakeup: &Wakeup) -> Self {
        let of_waker =
            |waker: &Waker| Self::Caller(waker.data().addr(), ptr::from_ref(waker.vtable()).addr());
        match wakeup {
            Wakeup::Task(key) => Self::Caller(key.0, 0),
            Wakeup::Foreign(waker) => of_waker(waker),
        }
    }
}

struct Waiter {
    wakeup: Wakeup,
    /// A sweep has woken it, and it has not waited again. The waker is kept until the next sweep, so
    /// that no other can get its address and pass for it.
    is_in_doubt: bool,
}

/// Each method returns the wakers that it takes out, as they must be used and dropped with no lock held.
#[derive(Default)]
pub(super) struct Waiters {
    all: LinkedHashMap<WaiterId, Waiter>,
    futures: u64,
    len_after_sweep: usize,
    next_sweep: Option<Instant>,
}

impl Waiters {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn new_future(&mut self) -> WaiterId {
        self.futures += 1;
        WaiterId::Future(self.futures)
    }

    /// A waiter that is here already keeps its place.
    pub fn insert(&mut self, id: WaiterId, wakeup: Wakeup) -> Option<Wakeup> {
        let is_in_doubt = false;
        let replaced = self.all.replace(
            id,
            Waiter {
                wakeup,
                is_in_doubt,
            },
        );
        replaced.map(|waiter| waiter.wakeup)
    }

    pub fn remove(&mut self, id: WaiterId) -> Option<Wakeup> {
        let waiter = self.all.remove(&id)?;
        self.trim();
        Some(waiter.wakeup)
    }

    pub fn pop(&mut self) -> Option<Wakeup> {
        let (_, waiter) = self.all.pop_front()?;
        self.len_after_sweep = self.len_after_sweep.min(self.all.len());
        self.trim();
        Some(waiter.wakeup)
    }

    fn trim(&mut self) {
        if trimmed_size(self.all.capacity(), self.all.len(), SWEEP_FROM).is_some() {
            self.all.shrink_to_fit();
        }
    }

    /// Whether there are enough waiters to pay for a sweep.
    pub fn may_need_sweep(&self) -> bool {
        self.all.len() >= SWEEP_FROM.max(2 * self.len_after_sweep)
    }

    /// Keeps callers that gave up on a silent socket from piling up. Each is woken, and those that have
    /// not waited again by the next sweep are forgotten. Returns the wakers to wake, and those to drop.
    pub fn sweep(&mut self, now: Instant) -> (Vec<Wakeup>, Vec<Wakeup>) {
        let (mut to_wake, mut to_drop) = (Vec::new(), Vec::new());
        if now < *self.next_sweep.get_or_insert(now + SWEEP_INTERVAL) {
            return (to_wake, to_drop);
        }
        self.next_sweep = Some(now + SWEEP_INTERVAL);
        for (id, mut waiter) in std::mem::take(&mut self.all) {
            if waiter.is_in_doubt {
                to_drop.push(waiter.wakeup);
                continue;
            }
            if let WaiterId::Caller(..) = id {
                waiter.is_in_doubt = true;
                to_wake.push(waiter.wakeup.clone());
            }
            self.all.insert(id, waiter);
        }
        self.len_after_sweep = self.all.len();
        (to_wake, to_drop)
    }

    /// Forgets the tasks at the front that have ended, and tells whether anybody is left.
    pub fn has_live_waiter(&mut self, is_alive: impl Fn(Key) -> bool) -> bool {
        while let Some((
            _,
            Waiter {
                wakeup: Wakeup::Task(key),
                is_in_doubt,
            },
        )) = self.all.front()
            && (*is_in_doubt || !is_alive(*key))
        {
            self.pop();
        }
        !self.is_empty()
    }

    /// The tasks that are known to wait.
    pub fn tasks(&self) -> impl Iterator<Item = Key> {
        let certain = self.all.values().filter(|waiter| !waiter.is_in_doubt);
        certain.filter_map(|waiter| waiter.wakeup.key())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A caller comes each millisecond for a minute, and those that are woken come back if `stay` says so.
    fn after_a_minute(stay: bool) -> (usize, usize) {
        let (mut waiters, start, mut wakes) = (Waiters::default(), Instant::now(), 0);
        let wait =
            |waiters: &mut Waiters, wakeup| waiters.insert(WaiterId::of_caller(&wakeup), wakeup);
        for caller in 1..=60_000 {
            if waiters.may_need_sweep() {
                let (woken, _) = waiters.sweep(start + Duration::from_millis(caller as u64));
                wakes += woken.len();
                woken
                    .into_iter()
                    .filter(|_| stay)
                    .for_each(|wakeup| drop(wait(&mut waiters, wakeup)));
            }
            wait(&mut waiters, Wakeup::Task(Key(caller)));
        }
        (waiters.all.len(), wakes)
    }

    #[test]
    fn callers_that_gave_up_do_not_pile_up() {
        assert!(after_a_minute(false).0 < 3000);
    }

    #[test]
    fn callers_that_still_wait_are_kept_and_seldom_woken() {
        let (kept, wakes) = after_a_minute(true);
        assert!(kept == 60_000 && wakes < 2 * kept, "{kept}, {wakes}");
    }
}
