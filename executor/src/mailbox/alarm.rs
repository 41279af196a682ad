//! One thread for the process, which ends the sleeps of executors that may not block their own threads.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use super::Address;
use crate::base::{IgnorePoison, drop_quietly};

/// The thread is not disturbed for an alarm that it would ring at most this late. An executor names the
/// same deadline before each of its sleeps, but as a duration, so never quite as the same instant.
const SLACK: Duration = Duration::from_micros(50);

/// When an alarm rings, and the index of its executor.
type Entry = (Instant, usize);

struct State {
    alarms: BTreeMap<Entry, Address>,
    has_thread: bool,
    /// When the thread next looks at the alarms of its own accord.
    looks_at: Option<Instant>,
}

static STATE: Mutex<State> = Mutex::new(State {
    alarms: BTreeMap::new(),
    has_thread: false,
    looks_at: None,
});
static CHANGED: Condvar = Condvar::new();

/// Unparks an executor at a set time.
pub(crate) struct Alarm {
    executor: Address,
    entry: Option<Entry>,
}

impl Alarm {
    pub fn new(executor: Address) -> Self {
        let entry = None;
        Self { executor, entry }
    }

    /// Asks the host to poll again once it has had its own turn.
    pub fn yield_to_host(&mut self, waker: &Waker) {
        waker.wake_by_ref();
    }

    /// Has it ring after `delay`, or never, in place of any earlier setting.
    pub fn set(&mut self, delay: Option<Duration>) {
        let time = delay.and_then(|delay| Instant::now().checked_add(delay));
        if time.is_none() && self.entry.is_none() {
            return;
        }
        let mut state = STATE.lock().ignore_poison();
        self.entry.take().map(|entry| state.alarms.remove(&entry));
        let Some(time) = time else { return };
        if !state.has_thread {
            let thread = thread::Builder::new().name("fred-alarm".into());
            thread.spawn(ring).expect(
                "the system refused the thread that sleeps for the timers of `run_until`: raise \
                 its limit on threads",
            );
            state.has_thread = true;
        }
        let entry = *self.entry.insert((time, self.executor.id.index()));
        state.alarms.insert(entry, self.executor);
        if state.looks_at.is_none_or(|look| look - time > SLACK) {
            state.looks_at = Some(time);
            drop(state);
            CHANGED.notify_one();
        }
    }
}

fn ring() {
    let mut state = STATE.lock().ignore_poison();
    loop {
        let now = Instant::now();
        state.looks_at = state.alarms.keys().next().map(|&(time, _)| time);
        state = match state.looks_at {
            None => CHANGED.wait(state).ignore_poison(),
            Some(time) if time > now => CHANGED.wait_timeout(state, time - now).ignore_poison().0,
            Some(_) => {
                let (_, executor) = state.alarms.pop_first().expect("one is due");
                drop(state);
                // This calls a host's waker, whose panic must not silence the other executors' alarms.
                catch_unwind(AssertUnwindSafe(|| executor.unpark())).unwrap_or_else(drop_quietly);
                STATE.lock().ignore_poison()
            }
        };
    }
}
