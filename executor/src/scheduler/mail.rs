//! Reading the mailbox.

use std::cell::Cell;

use super::lanes::TURN;
use super::{Core, Mode};
use crate::base::{Key, Trim};
use crate::mailbox;

/// How many batches of a flood of new tasks start at a time.
const PACED_BATCHES: usize = 4;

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
        if self.is_due(core) {
            core.as_events(|| self.read(core));
        }
    }

    /// As `read_if_any`, but it may leave part of a flood of new tasks for later calls.
    #[inline]
    pub fn read_between_polls(&self, core: &Core) {
        if self.is_due(core) {
            // In a lone queue, the rest would only wait behind these, and take more memory there.
            let is_paced = core.lanes.is_only_a_fifo();
            core.as_events(|| self.read_some(core, is_paced));
        }
    }

    #[inline]
    fn is_due(&self, core: &Core) -> bool {
        let mailbox = core.address.mailbox;
        mailbox.has_mail() || mailbox.is_urgent() || self.is_burst()
    }

    pub fn read(&self, core: &Core) {
        self.read_some(core, false);
    }

    fn read_some(&self, core: &Core, is_paced: bool) {
        let mut wakes = self.wakes.take();
        let most = if is_paced { PACED_BATCHES } else { usize::MAX };
        let messages = core.address.mailbox.take(&mut wakes, most);
        self.is_burst.set(mailbox::is_burst(&wakes, &messages));
        if self.is_burst() {
            // The new tasks get their first polls before more are let in.
            let batches = messages.iter().take(if is_paced { most } else { 0 });
            let posts: usize = batches.map(|message| message.posts()).sum();
            core.countdown.limit(TURN.max(posts as u64));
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
