//! When `run_for`, or a poll of `run_until`, must return.
//!
//! Reading the clock costs as much as several polls. So it is read at the poll count where, at the
//! pace so far, half of the time left is used. In case polls suddenly turn slow, a ticker also makes
//! the run loop attend every few milliseconds.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::Core;
use crate::base::platform::Instant;
use crate::mailbox::Ticks;

/// The pace of the polls so far is trusted for this many times their number.
const MAX_GROWTH: u64 = 16;
/// A run of fewer polls than this reads the clock after each, which is cheaper than asking for ticks.
const POLLS_WITHOUT_TICKER: u64 = 8;

#[derive(Clone, Copy)]
struct Span {
    start: Instant,
    end: Instant,
    first_poll: u64,
}

#[derive(Default)]
pub(super) struct Deadline {
    span: Cell<Option<Span>>,
    /// Without them, as when the system refuses their thread, the clock is read after every poll.
    ticks: RefCell<Option<Ticks>>,
}

impl Deadline {
    pub fn set(&self, core: &Core, time: Duration) {
        let start = Instant::now();
        self.span.set(start.checked_add(time).map(|end| Span {
            start,
            end,
            first_poll: core.countdown.polls(),
        }));
    }

    pub fn clear(&self) {
        self.span.set(None);
        self.ticks.take();
    }

    pub fn get(&self) -> Option<Instant> {
        self.span.get().map(|span| span.end)
    }

    /// Whether the run must return. If not, this ends the countdown where the clock is next read.
    pub fn has_passed(&self, core: &Core) -> bool {
        let Some(span) = self.span.get() else {
            return false;
        };
        let polls = core.countdown.polls() - span.first_poll;
        if polls == 0 {
            core.countdown.limit(1);
            return false;
        }
        let now = Instant::now();
        let pace = ((now - span.start).as_nanos() as u64 / polls).max(1);
        let left = (span.end - now).as_nanos().min(u64::MAX.into()) as u64;
        let mut ticks = self.ticks.borrow_mut();
        if ticks.is_none() && polls >= POLLS_WITHOUT_TICKER {
            *ticks = Ticks::start(core.address.mailbox);
        }
        let most = if ticks.is_some() {
            MAX_GROWTH * polls
        } else {
            1
        };
        core.countdown.limit((left / pace / 2).clamp(1, most));
        now >= span.end
    }
}
