//! The code that owns an executor and runs it from a loop of its own.

use std::cell::Cell;
use std::panic::Location;

use super::{Core, Mode};
use crate::mailbox::Callback;
use crate::wait::{TickWaits, WaitQueue};

pub(crate) struct Host {
    /// Whether it has asked to hear of new work.
    has_callback: Cell<bool>,
    /// Where `run_until` was called, from its first poll to its end.
    awaited_at: Cell<Option<&'static Location<'static>>>,
    /// Whether either of those holds.
    listens: Cell<bool>,
    tick_waits: TickWaits,
    scope_end: WaitQueue,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            has_callback: Cell::new(false),
            awaited_at: Cell::new(None),
            listens: Cell::new(false),
            tick_waits: TickWaits::default(),
            scope_end: WaitQueue::labelled("the end of its scope"),
        }
    }
}

impl Host {
    pub fn listen(&self, core: &Core, callback: Callback) {
        self.has_callback.set(true);
        self.listens.set(true);
        core.address.mailbox.set_on_arrival(callback);
        if core.has_work() {
            core.address.mailbox.notify();
        }
    }

    pub fn awaited_at(&self) -> Option<&'static Location<'static>> {
        self.awaited_at.get()
    }

    pub(super) fn set_awaited_at(&self, location: Option<&'static Location<'static>>) {
        self.awaited_at.set(location);
        self.listens
            .set(location.is_some() || self.has_callback.get());
    }

    /// Reports work that has turned up while no run is on.
    #[inline]
    pub(super) fn tell(&self, core: &Core) {
        if self.listens.get() && core.mode() == Mode::Host {
            core.address.mailbox.notify();
        }
    }

    /// Reports the work that a run has left.
    pub(super) fn tell_if_busy(&self, core: &Core) {
        if self.has_callback.get() && core.has_work() {
            self.tell(core);
        }
    }

    /// Where the root waits for the last task of the host's scope.
    pub fn scope_end(&self) -> &WaitQueue {
        &self.scope_end
    }

    /// The tasks that wait for the host's next call.
    #[inline]
    pub fn tick_waits(&self) -> &TickWaits {
        &self.tick_waits
    }
}
