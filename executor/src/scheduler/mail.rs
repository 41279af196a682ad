//! Reading the mailbox.

use std::cell::Cell;
use std::time::Duration;

use super::lanes::TURN;
use super::{Core, Mode};
use crate::base::{Key, Spin, Trim};
use crate::mailbox::{self, Message};

#[derive(Default)]
pub(super) struct Mail {
    /// An empty buffer, which is swapped for the mailbox's full one.
    wakes: Cell<Vec<Key>>,
    /// While mail comes in a burst, the mailbox does not ask to be read, so the run loop must come back to it.
    is_burst: Cell<bool>,
    spin: Spin,
}

impl Mail {
    pub fn is_burst(&self) -> bool {
        self.is_burst.get()
    }

    #[inline]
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
            core.countdown.limit(polls_to_next_read(core, &messages));
        }
        wakes.drain(..).for_each(|key| core.wake_key(key));
        wakes.trim(core.settings.capacity);
        self.wakes.set(wakes);
        messages.into_iter().for_each(|message| message.deliver());
    }

    /// Blocks until there is mail or `timeout` has passed. It may return earlier.
    pub fn wait(&self, core: &Core, timeout: Option<Duration>) {
        let mailbox = core.address.mailbox;
        if self.spin.is_worth_a_try(timeout) {
            self.spin.until(|| mailbox.has_mail());
        } else {
            mailbox.sleep(timeout);
            self.spin.note_sleep(mailbox.has_mail());
        }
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

/// How many polls may pass before more of a burst is read. That is a turn, unless all tasks share one
/// queue: later mail goes behind these new tasks there, and to read it sooner only fights the sender
/// for the mailbox's lock.
fn polls_to_next_read(core: &Core, messages: &[Message]) -> u64 {
    let posts = messages.iter().map(|message| message.posts() as u64);
    match core.lanes.is_only_a_fifo() {
        true => TURN.max(posts.sum()),
        false => TURN,
    }
}
