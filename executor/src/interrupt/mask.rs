//! Keeping interrupts out of a stretch of one task.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use super::controller::Controller;
use super::signal::{Signal, SignalSet};
use crate::base::{FailReason, Id, TaskAddress};
use crate::scheduler::hooks::{self, Hooks, OwnedHooks};
use crate::task::{Task, guest, try_current};
use crate::wait::current_poll;

/// Masks `signals` for the current task, until the guard is dropped. Masks nest.
///
/// While a task holds any mask, its checkpoints do not yield, and no handler fails it. They take
/// only the signals that are not masked; the rest are delivered once afterwards.
///
/// A mask is that task's alone. While the task is suspended, signals are delivered as usual. A pool
/// task takes its masks along to whichever worker resumes it.
///
/// # Panics
/// Outside a task.
///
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
    match task.as_guest() {
        Some(guest) => guest.change_masks(|sets| sets.push(signals)),
        None => masks.add(task.id(), signals),
    }
    Mask { task, signals }
}

/// The guard of [`mask`]. It is `Send`, so that a pool task can hold it across an await.
#[must_use = "the signals are masked only until this guard is dropped"]
pub struct Mask {
    task: Task,
    signals: SignalSet,
}

/// The executor's own tasks that hold masks. A guest task keeps its masks itself.
#[derive(Default)]
pub(super) struct Masks(RefCell<BTreeMap<Id, Held>>);

#[derive(Default)]
struct Held {
    /// One for each guard.
    sets: Vec<SignalSet>,
    /// What the task fails with when the last guard is dropped.
    deferred: Option<FailReason>,
}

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
        let held = masks.get(&hooks.find_task(current_poll::key())?.id)?;
        Some(held.sets.iter().fold(0, |all, set| all | set))
    }

    fn add(&self, id: Id, signals: SignalSet) {
        let mut masks = self.0.borrow_mut();
        masks.entry(id).or_default().sets.push(signals);
    }

    /// Fails a task, unless it has finished: now, or when it holds no mask.
    pub fn fail(&self, hooks: Hooks<'_>, task: TaskAddress, reason: FailReason) {
        let mut masks = self.0.borrow_mut();
        match masks.get_mut(&task.id) {
            Some(Held {
                deferred: deferred @ None,
                ..
            }) => *deferred = Some(reason),
            Some(_) => drop(masks),
            None => {
                drop(masks);
                hooks.fail_task(task, reason);
            }
        }
    }

    fn remove(&self, hooks: Hooks<'_>, task: TaskAddress, signals: SignalSet) {
        let mut masks = self.0.borrow_mut();
        let Some(held) = masks.get_mut(&task.id) else {
            return;
        };
        remove_one(&mut held.sets, signals);
        let deferred = held
            .sets
            .is_empty()
            .then(|| masks.remove(&task.id)?.deferred);
        drop(masks);
        if let Some(reason) = deferred.flatten() {
            self.fail(hooks, task, reason);
        }
    }
}

fn remove_one(sets: &mut Vec<SignalSet>, signals: SignalSet) {
    if let Some(position) = sets.iter().rposition(|&set| set == signals) {
        sets.swap_remove(position);
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // What the mask has held back is delivered at the very next checkpoint.
        current_poll::allow_checkpoints(0);
        let (task, signals) = (self.task.address(), self.signals);
        if let Some(guest) = self.task.as_guest() {
            guest.change_masks(|sets| remove_one(sets, signals));
            guest::exit_if_failed();
        } else {
            hooks::with_executor(task.key.executor(), move |hooks| {
                Controller::of(hooks).masks.remove(hooks, task, signals);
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
