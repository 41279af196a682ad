//! Raising signals from any thread.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, mem};

use super::BoxError;
use super::controller::Controller;
use super::signal::{Signal, SignalSet};
use crate::executor::Executor;
use crate::join_error::Doom;
use crate::key::{Id, Key};
use crate::mailbox::Address;
use crate::scheduler::{Core, Tether, context, turn};
use crate::task::Task;

/// Beside the signals' bits: there are tasks to fail.
const FAILURES: SignalSet = 1 << 7;

/// What other threads share with an executor's interrupts. Unlike mail, it is also read at
/// checkpoints.
pub(super) struct Line {
    pending: AtomicU8,
    failures: Mutex<Vec<(Key, Id, Doom)>>,
    /// Whether Ctrl-C has come, and no safe point since.
    ctrl_c_unseen: AtomicBool,
    executor: Address,
}

impl Line {
    pub fn new(executor: Address) -> Self {
        Self {
            pending: AtomicU8::new(0),
            failures: Mutex::default(),
            ctrl_c_unseen: AtomicBool::new(false),
            executor,
        }
    }

    pub fn pending(&self) -> SignalSet {
        self.pending.load(Relaxed)
    }

    pub fn set(&self, signal: Signal) {
        self.pending.fetch_or(signal.bit(), Release);
    }

    pub fn take(&self, signal: Signal) -> bool {
        self.take_bit(signal.bit())
    }

    fn take_bit(&self, bit: SignalSet) -> bool {
        self.pending() & bit != 0 && self.pending.fetch_and(!bit, Acquire) & bit != 0
    }

    pub fn take_failures(&self) -> Vec<(Key, Id, Doom)> {
        if !self.take_bit(FAILURES) {
            return Vec::new();
        }
        mem::take(&mut *self.failures.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Sets `bits`, and gets the executor to look.
    pub fn ring(&self, bits: SignalSet) {
        self.pending.fetch_or(bits, Release);
        // If this is the executor's own thread, its very next checkpoint sees it.
        turn::with(|turn| turn.checkpoints.set(0));
        self.executor.mailbox.ring();
    }

    /// A safe point has come.
    pub fn acknowledge(&self) {
        if self.ctrl_c_unseen.load(Relaxed) {
            self.ctrl_c_unseen.store(false, Relaxed);
        }
    }

    #[cfg(all(unix, feature = "signal"))]
    pub fn take_ctrl_c(self: &Arc<Self>) -> crate::signal::Subscription {
        use signal_hook::consts::SIGINT;

        let line = Arc::clone(self);
        let on_ctrl_c = move || {
            if line.ctrl_c_unseen.swap(true, Relaxed) {
                // It ends the process, and fails only for a signal that it does not know.
                _ = signal_hook::low_level::emulate_default_handler(SIGINT);
            }
            line.ring(Signal::Break.bit());
        };
        crate::signal::subscribe(SIGINT, Arc::new(on_ctrl_c)).expect(
            "the system refused to hand over Ctrl-C: raise its limits on threads and descriptors",
        )
    }
}

/// Waking it makes the executor look at its interrupts.
impl std::task::Wake for Line {
    fn wake(self: Arc<Self>) {
        self.ring(0);
    }
}

/// Interrupts an executor from any thread: a GUI's stop button.
///
/// What it raises is delivered before the next poll, or at one of the running task's next 256
/// checkpoints. Once the executor is gone, it does nothing.
///
/// ```
/// use fred_executor::{Executor, checkpoint};
///
/// let executor = Executor::new();
/// let work = executor.spawn(async {
///     loop {
///         checkpoint().await;
///     }
/// });
/// let (button, task) = (executor.interrupter(), work.task());
/// std::thread::spawn(move || button.fail(&task, "stopped by the user"));
/// assert!(executor.block_on(work).unwrap_err().is_failed());
/// ```
#[derive(Clone)]
pub struct Interrupter {
    line: Arc<Line>,
    tether: Tether,
}

impl Executor {
    /// A handle that interrupts this executor from any thread.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter::new(&self.core)
    }
}

impl Interrupter {
    fn new(core: &Core) -> Self {
        Self {
            line: Arc::clone(&Controller::of(core).line),
            tether: core.remote_handles.tie(core.address),
        }
    }

    /// The interrupter of the current executor.
    ///
    /// # Panics
    /// Outside an executor.
    #[track_caller]
    pub fn current() -> Self {
        Self::new(&context::expect("Interrupter::current"))
    }

    /// As [`raise`](super::raise). Error is delivered between polls only.
    #[track_caller]
    pub fn raise(&self, signal: Signal) {
        if signal != Signal::Error {
            return self.line.ring(signal.bit());
        }
        _ = self.tether.executor.post(Location::caller(), |location| {
            Box::new(move || {
                let core = context::expect("a job");
                Controller::of(&core).raise(&core, Signal::Error, location);
            })
        });
    }

    /// Ends `task`, unless it has finished, as [`Action::Fail`](super::Action::Fail) does.
    ///
    /// # Panics
    /// If `task` belongs to another executor.
    #[track_caller]
    pub fn fail(&self, task: &Task, error: impl Into<BoxError>) {
        assert!(
            task.key == Key::NONE || task.key.executor() == self.tether.executor.id,
            "task {} belongs to another executor: use that one's `interrupter`",
            task.id()
        );
        let failure = (task.key, task.id(), Doom::new(error.into()));
        self.line
            .failures
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(failure);
        self.line.ring(FAILURES);
    }
}

impl fmt::Debug for Interrupter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupter").finish_non_exhaustive()
    }
}
