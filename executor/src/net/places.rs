//! Where callers of the `poll_` methods wait, as they have no future to keep a ticket in.

use std::cell::Cell;
use std::task::Waker;

use crate::flags::Flags;
use crate::key::Key;
use crate::scheduler::wait_queue::{Ticket, WaitQueue};
use crate::scheduler::{Core, wake};

/// One place in a queue for each task, and one that all foreign wakers share.
pub(super) struct Places {
    /// The newest caller, which is `Key::NONE` for a foreign waker.
    caller: Cell<Key>,
    ticket: Cell<Ticket>,
    /// Those who came before it. A stream that one task uses has none.
    earlier: Cell<Vec<(Key, Ticket)>>,
}

impl Places {
    pub fn new() -> Self {
        Self {
            caller: Cell::new(Key::NONE),
            ticket: Cell::default(),
            earlier: Cell::default(),
        }
    }

    /// Takes out the ticket that `waker` left here, or an idle one. Call `put_back` next.
    #[inline]
    pub fn take(&self, core: &Core, queue: &WaitQueue, waker: &Waker) -> Ticket {
        let caller = wake::own_key(waker).unwrap_or(Key::NONE);
        if caller != self.caller.get() {
            self.change_caller(core, queue, caller);
        }
        self.ticket.take()
    }

    #[inline]
    pub fn put_back(&self, ticket: Ticket) {
        self.ticket.set(ticket);
    }

    #[cold]
    fn change_caller(&self, core: &Core, queue: &WaitQueue, caller: Key) {
        self.forget_stale(core, queue);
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
    pub fn forget_stale(&self, core: &Core, queue: &WaitQueue) {
        let still_waits = |key: Key, ticket: &mut Ticket| {
            let is_alive = || {
                core.find(key)
                    .is_some_and(|task| !task.flags.any(Flags::DONE))
            };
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
