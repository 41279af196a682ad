//! The code that owns an executor and runs it from a loop of its own.

use std::cell::Cell;

use super::{Core, Mode};
use crate::mailbox::Callback;
use crate::wait::WaitQueue;

pub(crate) struct Host {
    /// Whether it has asked to hear of new work.
    listens: Cell<bool>,
    tick_waiters: WaitQueue,
    scope_end: WaitQueue,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            listens: Cell::new(false),
            tick_waiters: WaitQueue::labelled("next_tick"),
            scope_end: WaitQueue::labelled("the end of its scope"),
        }
    }
}

impl Host {
    pub fn listen(&self, core: &Core, callback: Callback) {
        self.listens.set(true);
        core.address.mailbox.set_on_arrival(callback);
        if core.has_work() {
            core.address.mailbox.notify();
        }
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
        if self.listens.get() && core.has_work() {
            self.tell(core);
        }
    }

    /// Where the root waits for the last task of the host's scope.
    pub fn scope_end(&self) -> &WaitQueue {
        &self.scope_end
    }

    /// The tasks that wait for the host's next call.
    pub fn tick_waiters(&self) -> &WaitQueue {
        &self.tick_waiters
    }
}
