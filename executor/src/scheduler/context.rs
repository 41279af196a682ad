//! Which executor the free functions act on.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::Core;
use crate::base::{ExecutorId, Key, TaskAddress};
use crate::mailbox::{self, Message};
use crate::raw::{ScopedLocal, TaskRef};
use crate::wait::current_poll;

thread_local! {
    // With no destructor it is cheap to reach, and still works while other thread-locals drop.
    static CURRENT: ManuallyDrop<Cell<Option<Rc<Core>>>> = const { ManuallyDrop::new(Cell::new(None)) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    // A quicker way to the same executor while its run loop is on, for the wake path.
    static RUNNING: ScopedLocal<Core> = const { ScopedLocal::new() };
}

/// Runs the run loop of `core`, which is current.
pub(super) fn run_as<R>(core: &Core, run_loop: impl FnOnce() -> R) -> R {
    RUNNING.with(|running| running.lend(core, run_loop))
}

/// Calls `act` with the current executor, if its run loop is the innermost thing on this thread.
#[inline(always)]
pub(crate) fn with_running<R>(act: impl FnOnce(Option<&Core>) -> R) -> R {
    ScopedLocal::with(&RUNNING, act)
}

/// The executor that is running or entered on this thread.
#[inline]
pub(crate) fn current() -> Option<Rc<Core>> {
    CURRENT.with(|current| {
        let core = current.take()?;
        // What this replaces is `None`, and forgetting it spares the code that would drop it.
        std::mem::forget(current.replace(Some(Rc::clone(&core))));
        Some(core)
    })
}

/// As [`current`], for the public function `caller`, which needs one.
#[inline]
#[track_caller]
pub(crate) fn expect(caller: &'static str) -> Rc<Core> {
    match current() {
        Some(core) => core,
        None => no_executor(caller),
    }
}

#[cold]
#[track_caller]
fn no_executor(caller: &str) -> ! {
    panic!(
        "`{caller}` needs an executor, and none is running on this thread: call it inside \
         `fred_executor::run` or `Executor::block_on`, or while holding `Executor::enter()`"
    )
}

/// The executor whose task is being polled, if it is the current one.
pub(crate) fn polling() -> Option<Rc<Core>> {
    current().filter(|core| core.address.id == current_poll::key().executor())
}

/// The task that is being polled, and its executor.
pub(crate) fn running_task() -> Option<(Rc<Core>, TaskRef)> {
    let core = current()?;
    let task = core.find(current_poll::key())?;
    Some((core, task))
}

/// Calls `act` on the executor that has this id: now if it is current, and otherwise by mail.
pub(crate) fn with_executor(id: ExecutorId, act: impl FnOnce(&Core) + Send + 'static) {
    match current() {
        Some(core) if core.id.get() == id => act(&core),
        // If the mailbox is closed, whatever `act` was about is gone too.
        _ => _ = mailbox::find(id).map(|mailbox| mailbox.post(None, act, message)),
    }
}

/// As [`with_executor`], on a task, unless it has finished.
pub(crate) fn with_task(task: TaskAddress, act: impl FnOnce(&Core, TaskRef) + Send + 'static) {
    with_executor(task.key.executor(), move |core| {
        if let Some(task) = core.find_unfinished(task) {
            act(core, task);
        }
    });
}

/// Mail that calls `act` with the executor that reads it.
pub(crate) fn message(act: impl FnOnce(&Core) + Send + 'static) -> Message {
    Box::new(|| act(&mail_reader()))
}

/// The executor that is reading its mail.
pub(crate) fn mail_reader() -> Rc<Core> {
    current().expect("an executor is current while it reads its mail")
}

/// Makes an executor current until it is dropped.
pub(crate) struct Entered {
    previous: Option<Rc<Core>>,
    /// What the `outer_task` of that executor was.
    outer_task: Option<Key>,
    hid_running: bool,
    /// How many there were on this thread before it.
    depth: usize,
}

impl Entered {
    pub fn new(core: &Rc<Core>) -> Self {
        let key = current_poll::key();
        Self {
            outer_task: polling().map(|previous| previous.outer_task.replace(key)),
            previous: CURRENT.with(|current| current.replace(Some(Rc::clone(core)))),
            hid_running: RUNNING.with(|running| running.show(false)),
            depth: DEPTH.replace(DEPTH.get() + 1),
        }
    }

    /// Whether a newer one is still in force.
    pub fn is_covered(&self) -> bool {
        DEPTH.get() > self.depth + 1
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if DEPTH.get() <= self.depth {
            // An older one was dropped first, and has undone this one with itself.
            return;
        }
        DEPTH.set(self.depth);
        if let Some((previous, key)) = self.previous.as_ref().zip(self.outer_task) {
            previous.outer_task.set(key);
        }
        RUNNING.with(|running| running.show(self.hid_running));
        CURRENT.with(|current| current.replace(self.previous.take()));
    }
}
