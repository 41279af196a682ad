//! Guest tasks: those that an executor does not own, but that its main task polls.
//!
//! The pool's tasks are guests of its workers' executors. A guest may move to another executor at
//! any await, so whatever a [`Task`](super::Task) can do to it is kept in a shared [`Guest`].

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use super::masks::{MaskChange, MaskState};
use crate::base::{FailReason, Identity, IgnorePoison, Key};
use crate::mailbox::Address;
use crate::scheduler::context;
use crate::wait::current_poll;

/// What the rest of the crate may ask of the code that polls guests on this thread.
pub(crate) trait Runner {
    /// Whether `key` is that of the main task in whose polls the guests run.
    fn is_main(&self, key: Key) -> bool;

    /// The guest that is being polled. Its [`Guest`] is made now if it has none.
    fn running(&self) -> Option<Arc<Guest>>;

    /// The guest that is being polled or was polled last, if it is unfinished and has a [`Guest`].
    fn latest(&self) -> Option<Arc<Guest>>;

    /// As [`block_on_task_of`].
    fn block_on_task_of(&self, executor: Address) -> Option<Box<dyn Any>>;
}

thread_local! {
    static RUNNER: Cell<Option<&'static dyn Runner>> = const { Cell::new(None) };
}

pub(crate) fn set_runner(runner: &'static dyn Runner) {
    RUNNER.set(Some(runner));
}

/// This thread's runner, if `key` is that of its main task.
pub(crate) fn runner_of(key: Key) -> Option<&'static dyn Runner> {
    RUNNER.get().filter(|runner| runner.is_main(key))
}

/// The guest that is being polled, unless a task of an executor inside it is.
pub(crate) fn running() -> Option<Arc<Guest>> {
    runner_of(current_poll::key())?.running()
}

/// Tells the runner that this thread blocks on a task of `executor` until the guard is dropped, so that
/// a shutdown does not keep that task waiting for this thread.
pub(crate) fn block_on_task_of(executor: Address) -> Option<Box<dyn Any>> {
    RUNNER.get()?.block_on_task_of(executor)
}

/// If the running task is a guest that must fail, ends it when this poll returns, and says so.
pub(crate) fn exit_if_failed() -> bool {
    let failure = runner_of(current_poll::key()).and_then(|runner| runner.latest()?.take_failure());
    failure
        .zip(context::current())
        .map(|(reason, core)| core.fail_running(reason))
        .is_some()
}

/// The part of a guest task that any thread may read and change. Few tasks need one.
pub(crate) struct Guest {
    identity: Identity,
    priority: AtomicU8,
    /// Whether there is a failure that no mask holds back. It changes only under the lock.
    must_fail: AtomicBool,
    state: Mutex<State>,
    /// Raising this count makes the runner look for queued tasks that are now in the wrong queue.
    changes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct State {
    /// This is set from the task's next suspension until its end.
    waker: Option<Waker>,
    masks: MaskState,
}

impl Guest {
    pub fn new(identity: Identity, priority: u8, changes: Arc<AtomicUsize>) -> Self {
        Self {
            identity,
            priority: AtomicU8::new(priority),
            must_fail: AtomicBool::new(false),
            state: Mutex::default(),
            changes,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().ignore_poison()
    }

    pub fn identity(&self) -> Identity {
        self.identity.clone()
    }

    pub fn priority(&self) -> u8 {
        self.priority.load(Relaxed)
    }

    pub fn set_priority(&self, priority: u8) {
        if self.priority.swap(priority, Relaxed) != priority {
            self.changes.fetch_add(1, Release);
        }
    }

    /// The waker keeps the task allocated, so the runner must take it back when the task ends.
    pub fn set_waker(&self, waker: Option<Waker>) {
        let _replaced = std::mem::replace(&mut self.state().waker, waker);
    }

    pub fn must_fail(&self) -> bool {
        self.must_fail.load(Acquire)
    }

    /// The error that the task must end with now, if there is one.
    pub fn take_failure(&self) -> Option<FailReason> {
        self.must_fail()
            .then(|| self.state().masks.failure.take())?
    }

    /// All the signals that the task has masked, if it holds a mask.
    pub fn masked(&self) -> Option<u8> {
        self.state().masks.masked()
    }

    /// Applies `change`, and wakes the task if it must then fail.
    pub fn apply(&self, change: MaskChange) {
        let mut state = self.state();
        let _later_failure = state.masks.apply(change);
        let must_fail = state.masks.failure.is_some() && state.masks.masked().is_none();
        self.must_fail.store(must_fail, Release);
        let waker = must_fail.then(|| state.waker.clone());
        drop(state);
        if let Some(waker) = waker {
            waker.into_iter().for_each(Waker::wake);
            self.changes.fetch_add(1, Release);
        }
    }
}

impl std::fmt::Debug for Guest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guest")
            .field("priority", &self.priority())
            .finish_non_exhaustive()
    }
}
