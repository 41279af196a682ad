//! A thread that reports long polls, and the lasting waits that the executor finds for it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{fmt, mem, thread};

use super::scan::Scanner;
use super::{Cause, Stall};
use crate::base::platform::{IS_WEB, Instant};
use crate::base::{Identity, IgnorePoison};
use crate::scheduler::hooks::{EventSource, Hooks, PollObserver};

pub(crate) struct WatchdogSettings {
    threshold: Duration,
    report: Box<dyn FnMut(Stall) + Send>,
}

impl fmt::Debug for WatchdogSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.threshold.fmt(f)
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<Watched>,
    change: Condvar,
}

#[derive(Default)]
struct Watched {
    /// The poll in progress and its start, until it is reported.
    poll: Option<(Identity, Instant)>,
    /// What the executor's scans have found.
    found: Vec<Stall>,
    /// Whether the thread sleeps with no deadline, as it does while the executor is idle.
    is_idle: bool,
    is_over: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.state.lock().ignore_poison()
    }
}

/// The half of the watchdog that runs on the executor's thread.
struct Watchdog {
    shared: Arc<Shared>,
    scanner: RefCell<Scanner>,
}

impl Watchdog {
    fn scan_if_due(&self, hooks: Hooks<'_>, now: Instant) -> bool {
        let mut scanner = self.scanner.borrow_mut();
        let is_due = scanner.due_at(hooks).is_some_and(|due_at| now >= due_at);
        if is_due {
            let mut stalls = scanner.scan(hooks, now);
            self.shared.lock().found.append(&mut stalls);
            self.shared.change.notify_one();
        }
        is_due
    }
}

impl WatchdogSettings {
    pub fn new(threshold: Duration, report: Box<dyn FnMut(Stall) + Send>) -> Self {
        Self { threshold, report }
    }

    pub fn install(self, hooks: Hooks<'_>) {
        if IS_WEB {
            panic!(
                "the watchdog needs a thread, and wasm32-unknown-unknown has none: leave out \
                 `Builder::watchdog` on this target"
            );
        }
        let shared = Arc::<Shared>::default();
        let watchdog = Rc::new(Watchdog {
            shared: Arc::clone(&shared),
            scanner: RefCell::new(Scanner::new(self.threshold)),
        });
        let thread = thread::Builder::new().name("fred-watchdog".into());
        thread
            .spawn(move || self.watch(&shared))
            .expect("the system refused the watchdog's thread: raise its limit on threads");
        hooks.source_or(|| Rc::clone(&watchdog));
        hooks.set_poll_observer(watchdog);
    }

    fn watch(mut self, shared: &Shared) {
        let mut state = shared.lock();
        loop {
            let mut stalls = mem::take(&mut state.found);
            let poll = state
                .poll
                .take_if(|(_, started)| started.elapsed() >= self.threshold);
            stalls.extend(poll.map(|(identity, started)| Stall {
                identity,
                duration: started.elapsed(),
                cause: Cause::LongPoll,
                details: String::new(),
            }));
            state = if !stalls.is_empty() {
                drop(state);
                stalls.into_iter().for_each(&mut self.report);
                shared.lock()
            } else if state.is_over {
                return;
            } else if let Some((_, started)) = state.poll {
                let left = self.threshold.saturating_sub(started.elapsed());
                shared.change.wait_timeout(state, left).ignore_poison().0
            } else {
                state.is_idle = true;
                shared.change.wait(state).ignore_poison()
            };
        }
    }
}

impl PollObserver for Watchdog {
    fn before_poll(&self, hooks: Hooks<'_>, task: Identity) {
        let mut now = Instant::now();
        if self.scan_if_due(hooks, now) {
            now = Instant::now();
        }
        let poll = (task, now);
        let mut state = self.shared.lock();
        state.poll = Some(poll);
        if mem::take(&mut state.is_idle) {
            self.shared.change.notify_one();
        }
    }

    fn after_poll(&self) {
        self.shared.lock().poll = None;
    }
}

impl EventSource for Watchdog {
    fn max_sleep(&self, hooks: Hooks<'_>) -> Option<Duration> {
        self.scan_if_due(hooks, Instant::now());
        let due_at = self.scanner.borrow().due_at(hooks)?;
        Some(due_at.saturating_duration_since(Instant::now()))
    }

    fn close(&self) {
        self.shared.lock().is_over = true;
        self.shared.change.notify_one();
    }
}
