//! A thread that reports long polls, and the lasting waits that the executor finds for it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::scan::Scanner;
use super::{Cause, Stall};
use crate::builder::Builder;
use crate::join_error::Origin;
use crate::poison::IgnorePoison;
use crate::raw::TaskRef;
use crate::scheduler::sources::{Kind, Outlook, Source};
use crate::scheduler::{Core, Observer};

impl Builder {
    /// Has another thread call `report`, once, for each of these that has lasted for `threshold`:
    ///
    /// - a poll, while it still holds the executor's thread;
    /// - a cycle of tasks that wait for each other, even while other tasks and timers run;
    /// - a lane that [`max_in_flight`](crate::Lane::max_in_flight) keeps full with the same tasks,
    ///   unless one of them waits only for timers, sockets and blocking jobs.
    ///
    /// It adds a read of the clock and a lock to each poll. To find the last two, the executor takes
    /// a [`dump`](crate::dump()) once each `threshold`, or less often if that would take over a
    /// twentieth of its time. `build` panics if the system refuses the thread.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (stalls, inbox) = std::sync::mpsc::channel();
    /// let executor = fred_executor::Executor::builder()
    ///     .watchdog(Duration::from_millis(5), move |stall| _ = stalls.send(stall.id()))
    ///     .build();
    /// executor.block_on(async {
    ///     // This blocks the thread, until the watchdog says so.
    ///     assert_eq!(inbox.recv().unwrap(), fred_executor::current().id());
    /// });
    /// ```
    pub fn watchdog(
        mut self,
        threshold: Duration,
        report: impl FnMut(Stall) + Send + 'static,
    ) -> Self {
        self.watchdog = Some(WatchdogSettings {
            threshold,
            report: Box::new(report),
        });
        self
    }
}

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
    poll: Option<(Origin, Instant)>,
    /// What the executor's scans have found.
    found: Vec<Stall>,
    /// Whether the thread sleeps with no deadline, as it does while the executor is idle.
    dozing: bool,
    is_over: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Watched> {
        self.state.lock().ignore_poison()
    }
}

/// The executor's end.
struct Watchdog {
    shared: Arc<Shared>,
    scanner: RefCell<Scanner>,
}

impl Watchdog {
    fn scan_if_due(&self, core: &Core, now: Instant) -> bool {
        let mut scanner = self.scanner.borrow_mut();
        let is_due = scanner.due_at(core).is_some_and(|due_at| now >= due_at);
        if is_due {
            let mut stalls = scanner.scan(core, now);
            self.shared.lock().found.append(&mut stalls);
            self.shared.change.notify_one();
        }
        is_due
    }
}

impl WatchdogSettings {
    pub fn install(self, core: &Core) {
        let shared = Arc::<Shared>::default();
        let watchdog = Rc::new(Watchdog {
            shared: Arc::clone(&shared),
            scanner: RefCell::new(Scanner::new(self.threshold)),
        });
        let thread = thread::Builder::new().name("fred-watchdog".into());
        thread
            .spawn(move || self.watch(&shared))
            .expect("the system refused the watchdog's thread: raise its limit on threads");
        core.source_or(Kind::Watchdog, || Rc::clone(&watchdog));
        core.observer.get_or_init(|| watchdog);
    }

    fn watch(mut self, shared: &Shared) {
        let mut state = shared.lock();
        loop {
            let mut stalls = mem::take(&mut state.found);
            let poll = state
                .poll
                .take_if(|(_, started)| started.elapsed() >= self.threshold);
            stalls.extend(poll.map(|(origin, started)| Stall {
                origin,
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
                state.dozing = true;
                shared.change.wait(state).ignore_poison()
            };
        }
    }
}

impl Observer for Watchdog {
    fn before_poll(&self, core: &Core, task: &TaskRef) {
        let mut now = Instant::now();
        if self.scan_if_due(core, now) {
            now = Instant::now();
        }
        let poll = (core.origin(task), now);
        let mut state = self.shared.lock();
        state.poll = Some(poll);
        if mem::take(&mut state.dozing) {
            self.shared.change.notify_one();
        }
    }

    fn after_poll(&self) {
        self.shared.lock().poll = None;
    }
}

impl Source for Watchdog {
    fn outlook(&self, _: &Core) -> Outlook {
        Outlook::Nothing
    }

    fn patience(&self, core: &Core) -> Option<Duration> {
        self.scan_if_due(core, Instant::now());
        let due_at = self.scanner.borrow().due_at(core)?;
        Some(due_at.saturating_duration_since(Instant::now()))
    }

    fn close(&self) {
        self.shared.lock().is_over = true;
        self.shared.change.notify_one();
    }
}
