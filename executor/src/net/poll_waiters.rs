//! Where callers of the `poll_` methods wait, as they have no future to keep a ticket in.

use std::cell::Cell;
use std::task::Waker;

use crate::base::Key;
use crate::scheduler::hooks::Hooks;
use crate::wait::{Ticket, WaitQueue, waker};

/// Keeps one ticket for each task, and one that all foreign wakers share.
#[derive(Default)]
pub(super) struct PollWaiters {
    /// The newest caller, which is `Key::NONE` for a foreign waker.
    caller: Cell<Key>,
    ticket: Cell<Ticket>,
    /// The tickets of earlier callers. A stream that only one task uses has none, and never allocates.
    earlier: Cell<Vec<(Key, Ticket)>>,
}

impl PollWaiters {
    /// Takes out the ticket that `waker` left here, or an idle one. Call `put_back` next.
    #[inline]
    pub fn take(&self, hooks: Hooks<'_>, queue: &WaitQueue, waker: &Waker) -> Ticket {
        let caller = waker::own_key(waker).unwrap_or(Key::NONE);
        if caller != self.caller.get() {
            self.change_caller(hooks, queue, caller);
        }
        self.ticket.take()
    }

    #[inline]
    pub fn put_back(&self, ticket: Ticket) {
        self.ticket.set(ticket);
    }

    #[cold]
    fn change_caller(&self, hooks: Hooks<'_>, queue: &WaitQueue, caller: Key) {
        self.forget_stale(hooks, queue);
        let mut earlier = self.earlier.take();
        let own = earlier.iter().position(|&(key, _)| key == caller);
        let own = own.map(|index| earlier.swap_remove(index).1);
        let last = self.caller.replace(caller);
        let ticket = self.ticket.replace(own.unwrap_or_default());
        if !ticket.is_idle() {
            earlier.push((last, ticket));
        }
        self.earlier.set(earlier);
    }

    /// Gives up the places of those that have been woken, and of tasks that have ended. It runs no
    /// foreign code.
    pub fn forget_stale(&self, hooks: Hooks<'_>, queue: &WaitQueue) {
        let still_waits = |key: Key, ticket: &mut Ticket| {
            let is_alive = || hooks.find_task(key).is_some();
            let waits =
                !ticket.is_idle() && !queue.is_woken(ticket) && (key == Key::NONE || is_alive());
            if !waits {
                queue.cancel(ticket);
            }
            waits
        };
        let (mut ticket, mut earlier) = (self.ticket.take(), self.earlier.take());
        still_waits(self.caller.get(), &mut ticket);
        earlier.retain_mut(|(key, ticket)| still_waits(*key, ticket));
        self.ticket.set(ticket);
        self.earlier.set(earlier);
    }

    pub fn clear(&self, queue: &WaitQueue) {
        queue.cancel(&mut self.ticket.take());
        for (_, mut ticket) in self.earlier.take() {
            queue.cancel(&mut ticket);
        }
    }
}
