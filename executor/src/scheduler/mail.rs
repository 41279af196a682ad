//! Reading the mailbox.

use std::cell::Cell;

use super::lanes::TURN;
use super::{Core, Mode};
use crate::base::{Key, Trim};
use crate::mailbox;

#[derive(Default)]
pub(super) struct Mail {
    /// An empty buffer, which is swapped for the mailbox's full one.
    wakes: Cell<Vec<Key>>,
    /// While mail comes in a burst, the mailbox does not ask to be read, so it must be read each turn.
    is_burst: Cell<bool>,
}

impl Mail {
    pub fn is_burst(&self) -> bool {
        self.is_burst.get()
    }

    pub fn read_if_any(&self, core: &Core) {
        let mailbox = core.address.mailbox;
        if mailbox.has_mail() || mailbox.is_urgent() || self.is_burst() {
            core.as_events(|| self.read(core));
        }
    }

    pub fn read(&self, core: &Core) {
        let mut wakes = self.wakes.take();
        let messages = core.address.mailbox.take(&mut wakes);
        self.is_burst.set(mailbox::is_burst(&wakes, &messages));
        if self.is_burst() {
            core.countdown.limit(TURN);
        }
        wakes.drain(..).for_each(|key| core.wake_key(key));
        wakes.trim(core.settings.capacity);
        self.wakes.set(wakes);
        messages.into_iter().for_each(|message| message.deliver());
    }

    /// The host's wake-ups go by mail. This lets them in before a task that it spawns after them.
    pub fn read_host_wakes(&self, core: &Core) {
        if core.mode() == Mode::Host && core.address.mailbox.has_mail() {
            let wakes = core.address.mailbox.take_wakes();
            wakes.into_iter().for_each(|key| core.wake_key(key));
        }
    }

    /// Delivers the last messages, and refuses any more.
    pub fn close(&self, core: &Core) {
        self.wakes.take();
        let messages = core.address.mailbox.close();
        messages.into_iter().for_each(|message| message.deliver());
    }
}
