//! Keeping interrupts out of a stretch of one task.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use super::controller::Controller;
use super::signal::{Signal, SignalSet};
use crate::join_error::Doom;
use crate::key::{Id, Key};
use crate::mailbox::Address;
use crate::scheduler::{Core, context, turn};
use crate::task::{Task, guest, try_current};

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
    let core = context::expect("interrupt::mask");
    let masks = &Controller::of(&core).masks;
    match task.as_guest() {
        Some(guest) => guest.change_masks(|sets| sets.push(signals)),
        None => masks.add(task.id(), signals),
    }
    Mask {
        task,
        executor: core.address,
        signals,
    }
}

/// The guard of [`mask`]. It is `Send`, so that a pool task can hold it across an await.
#[must_use = "the signals are masked only until this guard is dropped"]
pub struct Mask {
    task: Task,
    executor: Address,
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
    deferred: Option<Doom>,
}

impl Masks {
    /// What the running task has masked, if it holds a mask.
    pub fn of_running(&self, core: &Core) -> Option<SignalSet> {
        if let Some(host) = guest::host_of(turn::key()) {
            return host.latest()?.masked();
        }
        let masks = self.0.borrow();
        if masks.is_empty() {
            return None;
        }
        let held = masks.get(&core.find(turn::key())?.id)?;
        Some(held.sets.iter().fold(0, |all, set| all | set))
    }

    fn add(&self, id: Id, signals: SignalSet) {
        let mut masks = self.0.borrow_mut();
        masks.entry(id).or_default().sets.push(signals);
    }

    /// Fails a task, unless it has finished: now, or when it holds no mask.
    pub fn fail(&self, core: &Core, key: Key, id: Id, doom: Doom) {
        let mut masks = self.0.borrow_mut();
        match masks.get_mut(&id) {
            Some(Held {
                deferred: deferred @ None,
                ..
            }) => *deferred = Some(doom),
            Some(_) => drop(masks),
            None => {
                drop(masks);
                if let Some(task) = core.find(key).filter(|task| task.id == id) {
                    core.doom(task, doom);
                }
            }
        }
    }

    fn remove(&self, core: &Core, key: Key, id: Id, signals: SignalSet) {
        let mut masks = self.0.borrow_mut();
        let Some(held) = masks.get_mut(&id) else {
            return;
        };
        remove_one(&mut held.sets, signals);
        let deferred = held.sets.is_empty().then(|| masks.remove(&id)?.deferred);
        drop(masks);
        if let Some(doom) = deferred.flatten() {
            self.fail(core, key, id, doom);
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
        turn::with(|turn| turn.checkpoints.set(0));
        let (key, id, signals) = (self.task.key, self.task.id(), self.signals);
        let remove = move |core: &Core| Controller::of(core).masks.remove(core, key, id, signals);
        match (self.task.as_guest(), context::current()) {
            (Some(guest), core) => {
                guest.change_masks(|sets| remove_one(sets, signals));
                core.inspect(|core| _ = guest::exit_if_failed(core));
            }
            (None, Some(core)) if core.address.id == self.executor.id => remove(&core),
            // If the executor is gone, so are the task and its masks.
            (None, _) => {
                _ = self.executor.post(remove, |remove| {
                    Box::new(move || remove(&context::expect("a job")))
                });
            }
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
