//! Keeping interrupts out of a stretch of one task.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use super::controller::Controller;
use super::signal::{Signal, SignalSet};
use crate::base::{Id, TaskAddress};
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::task::masks::{MaskChange, MaskState};
use crate::task::{Task, guest, try_current};
use crate::wait::current_poll;

/// Keeps `signals` from interrupting the current task, until the guard is dropped.
///
/// While a task holds any mask, its checkpoints do not yield, and no handler can end it. Its
/// checkpoints deliver only the signals that are not masked; each of the others is delivered once,
/// afterwards. Masks nest.
///
/// A mask is that task's alone. While the task is suspended, signals are delivered as usual. A pool
/// task takes its masks along to whichever worker resumes it.
///
/// # Panics
/// Outside a task.
///
/// # Example
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use fred_executor::interrupt::{self, Action, Signal};
/// use fred_executor::{checkpoint, run};
///
/// run(async {
///     let alarms = Rc::new(Cell::new(0));
///     let counter = Rc::clone(&alarms);
///     interrupt::set_handler(Signal::Alarm, move |_| {
///         counter.set(counter.get() + 1);
///         Action::Resume
///     });
///
///     let mask = interrupt::mask(Signal::ALL);
///     interrupt::raise(Signal::Alarm);
///     checkpoint().await;
///     assert_eq!(alarms.get(), 0);
///
///     drop(mask);
///     checkpoint().await;
///     assert_eq!(alarms.get(), 1);
/// });
/// ```
#[track_caller]
pub fn mask(signals: impl IntoIterator<Item = Signal>) -> Mask {
    let signals = signals
        .into_iter()
        .fold(0, |set, signal| set | signal.bit());
    let task = try_current().expect("a mask belongs to a task: call `interrupt::mask` inside one");
    let executor = OwnedHooks::current("interrupt::mask");
    let hooks = executor.get();
    let masks = &Controller::of(hooks).masks;
    masks.apply(hooks, &task, MaskChange::Add(signals));
    Mask { task, signals }
}

/// The guard that [`mask`] returns. Dropping it lifts the mask.
///
/// It is `Send`, so that a pool task can hold it across an await.
#[must_use = "the signals are masked only until this guard is dropped"]
pub struct Mask {
    task: Task,
    signals: SignalSet,
}

/// The executor's own tasks that hold masks. A guest task keeps its masks itself.
#[derive(Default)]
pub(super) struct Masks(RefCell<BTreeMap<Id, MaskState>>);

impl Masks {
    /// What the running task has masked, if it holds a mask.
    pub fn of_running(&self, hooks: Hooks<'_>) -> Option<SignalSet> {
        if let Some(runner) = guest::runner_of(current_poll::key()) {
            return runner.latest()?.masked();
        }
        let masks = self.0.borrow();
        if masks.is_empty() {
            return None;
        }
        masks
            .get(&hooks.find_task(current_poll::key())?.id)?
            .masked()
    }

    /// Applies `change` to a guest task or to one of the executor's own.
    pub fn apply(&self, hooks: Hooks<'_>, task: &Task, change: MaskChange) {
        match task.as_guest() {
            Some(guest) => guest.apply(change),
            None => self.apply_local(hooks, task.address(), change),
        }
    }

    /// Applies `change` to one of the executor's own tasks, and fails the task if it must then fail.
    pub fn apply_local(&self, hooks: Hooks<'_>, task: TaskAddress, change: MaskChange) {
        let mut masks = self.0.borrow_mut();
        let state = masks.entry(task.id).or_default();
        let _later_failure = state.apply(change);
        let is_unmasked = state.masked().is_none();
        let failure = is_unmasked.then(|| masks.remove(&task.id)?.failure);
        drop(masks);
        if let Some(reason) = failure.flatten() {
            hooks.fail_task(task, reason);
        }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // What the mask has held back is delivered at the very next checkpoint.
        current_poll::allow_checkpoints(0);
        let (task, change) = (self.task.address(), MaskChange::Remove(self.signals));
        if let Some(guest) = self.task.as_guest() {
            guest.apply(change);
            guest::exit_if_failed();
        } else {
            hooks::with_executor(task.key.executor(), move |hooks| {
                Controller::of(hooks).masks.apply_local(hooks, task, change);
            });
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signals = Signal::ALL
            .into_iter()
            .filter(|signal| self.signals & signal.bit() != 0);
        f.debug_set().entries(signals).finish()
    }
}
