//! A thread that notices when one poll holds the executor's thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::builder::Builder;
use crate::join_error::Origin;
use crate::key::Id;
use crate::poison::IgnorePoison;
use crate::raw::TaskRef;
use crate::scheduler::{Core, Observer};

impl Builder {
    /// Has another thread call `report` when one poll has held this one for `threshold`, while it
    /// still does. Each such poll is reported once.
    ///
    /// It adds a read of the clock and a lock to each poll. `build` panics if the system refuses
    /// the thread.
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

/// A task that is holding its executor's thread. Its `Display` names the task and the remedy.
#[derive(Clone, Debug)]
pub struct Stall {
    origin: Origin,
    duration: Duration,
}

impl Stall {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.origin.id
    }

    /// The task's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.origin.name.as_deref()
    }

    /// The line that spawned the task.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.origin.location
    }

    /// How long its poll has lasted so far.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} has held the thread for {:.1?}: await `checkpoint()` in long loops, and move \
             blocking calls to `spawn_blocking`",
            self.origin, self.duration
        )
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
struct Watchdog(Arc<Shared>);

impl WatchdogSettings {
    pub fn install(self, core: &Core) {
        let shared = Arc::<Shared>::default();
        let watchdog = Watchdog(Arc::clone(&shared));
        let thread = thread::Builder::new().name("fred-watchdog".into());
        thread
            .spawn(move || self.watch(&shared))
            .expect("the system refused the watchdog's thread: raise its limit on threads");
        core.observer.get_or_init(|| Box::new(watchdog));
    }

    fn watch(mut self, shared: &Shared) {
        let mut state = shared.lock();
        while !state.is_over {
            let duration = state.poll.as_ref().map(|(_, started)| started.elapsed());
            state = match duration {
                None => {
                    state.dozing = true;
                    shared.change.wait(state).ignore_poison()
                }
                Some(duration) if duration < self.threshold => {
                    let waited = shared.change.wait_timeout(state, self.threshold - duration);
                    waited.ignore_poison().0
                }
                Some(duration) => {
                    let stall = state
                        .poll
                        .take()
                        .map(|(origin, _)| Stall { origin, duration });
                    drop(state);
                    stall.map(&mut self.report);
                    shared.lock()
                }
            };
        }
    }
}

impl Observer for Watchdog {
    fn before_poll(&self, core: &Core, task: &TaskRef) {
        let poll = (core.origin(task), Instant::now());
        let mut state = self.0.lock();
        state.poll = Some(poll);
        if std::mem::take(&mut state.dozing) {
            self.0.change.notify_one();
        }
    }

    fn after_poll(&self) {
        self.0.lock().poll = None;
    }

    fn close(&self) {
        self.0.lock().is_over = true;
        self.0.change.notify_one();
    }
}
