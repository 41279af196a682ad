//! Keeping interrupts out of a stretch of one task.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::controller::Controller;
use super::signal::{Signal, SignalSet};
use crate::flags::Flags;
use crate::join_error::Doom;
use crate::key::{Id, Key};
use crate::raw::TaskRef;
use crate::scheduler::{Core, context, turn};

/// Masks `signals` for the current task, until the guard is dropped. Masks nest.
///
/// While a task holds any mask, its checkpoints do not yield, and no handler fails it. They take
/// only the signals that are not masked; the rest are delivered once afterwards.
///
/// A mask is that task's alone. While the task is suspended, signals are delivered as usual.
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
    let (core, task) = context::running_task()
        .expect("a mask belongs to a task: call `interrupt::mask` inside one");
    Controller::of(&core)
        .masks
        .0
        .borrow_mut()
        .entry(task.id)
        .or_default()
        .sets
        .push(signals);
    Mask {
        key: core.key_of(&task),
        id: task.id,
        signals,
        core,
    }
}

/// The guard of [`mask`].
#[must_use = "the signals are masked only until this guard is dropped"]
pub struct Mask {
    core: Rc<Core>,
    key: Key,
    id: Id,
    signals: SignalSet,
}

/// The tasks that hold masks.
#[derive(Default)]
pub(super) struct Masks(RefCell<BTreeMap<Id, Held>>);

#[derive(Default)]
struct Held {
    /// One for each guard.
    sets: Vec<SignalSet>,
    /// What the task fails with when the last guard is dropped.
    deferred: Option<Doom>,
}

impl Masks {
    /// What the running task has masked, if it holds a mask.
    pub fn of_running(&self, core: &Core) -> Option<SignalSet> {
        let masks = self.0.borrow();
        if masks.is_empty() {
            return None;
        }
        let held = masks.get(&core.find(turn::key())?.id)?;
        Some(held.sets.iter().fold(0, |all, set| all | set))
    }

    /// Fails a task, now or when it holds no mask.
    pub fn fail(&self, core: &Core, task: TaskRef, doom: Doom) {
        let mut masks = self.0.borrow_mut();
        match masks.get_mut(&task.id) {
            Some(Held {
                deferred: deferred @ None,
                ..
            }) => *deferred = Some(doom),
            Some(_) => drop(masks),
            None => {
                drop(masks);
                core.doom(task, doom);
            }
        }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        let mut masks = Controller::of(&self.core).masks.0.borrow_mut();
        let Some(held) = masks.get_mut(&self.id) else {
            return;
        };
        if let Some(position) = held.sets.iter().rposition(|&set| set == self.signals) {
            held.sets.swap_remove(position);
        }
        let deferred = held
            .sets
            .is_empty()
            .then(|| masks.remove(&self.id)?.deferred)
            .flatten();
        drop(masks);

        turn::with(|turn| turn.checkpoints.set(0));
        let task = self
            .core
            .find(self.key)
            .filter(|task| task.id == self.id && !task.flags.any(Flags::DONE));
        if let Some((task, doom)) = task.zip(deferred) {
            self.core.doom(task, doom);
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
