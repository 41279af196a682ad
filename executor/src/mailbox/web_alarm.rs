//! What `alarm.rs` does, on the web: with `setTimeout` in place of a thread.

use std::task::Waker;
use std::time::Duration;

use gloo_timers::callback::Timeout;

use super::Address;
use crate::base::platform::Instant;

/// How long a busy executor keeps JavaScript's event loop waiting. A browser may stretch the pause that
/// follows to 4 ms, so one after each quantum would take most of the time.
const MAX_BUSY: Duration = Duration::from_millis(10);

/// Unparks an executor at a set time.
pub(crate) struct Alarm {
    executor: Address,
    /// Dropping it clears it.
    timeout: Option<Timeout>,
    /// When the first yield was since the executor last paused for the event loop.
    busy_since: Option<Instant>,
}

impl Alarm {
    pub fn new(executor: Address) -> Self {
        Self {
            executor,
            timeout: None,
            busy_since: None,
        }
    }

    /// Asks the host to poll again once it has had its own turn.
    ///
    /// wasm-bindgen-futures polls a woken future in a microtask, and an endless chain of those would
    /// keep the page from drawing and its timers from firing. So now and then the wake-up is a timeout.
    pub fn yield_to_host(&mut self, waker: &Waker) {
        if self.busy_since.get_or_insert_with(Instant::now).elapsed() < MAX_BUSY {
            return waker.wake_by_ref();
        }
        let waker = waker.clone();
        self.timeout = Some(Timeout::new(0, || waker.wake()));
        self.busy_since = None;
    }

    /// Has it ring after `delay`, or never, in place of any earlier setting.
    pub fn set(&mut self, delay: Option<Duration>) {
        let executor = self.executor;
        self.timeout = delay.map(|delay| {
            // A longer timeout would fire at once. Ringing early costs only a poll, which sets it again.
            let millis = delay.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128);
            Timeout::new(millis as u32, move || executor.unpark())
        });
        self.busy_since = None;
    }
}
