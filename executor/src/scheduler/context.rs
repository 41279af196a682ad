//! Which executor the free functions act on.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::{Core, turn};
use crate::flags::Flags;
use crate::key::{Id, Key};
use crate::mailbox;
use crate::raw::{Scoped, TaskRef};

thread_local! {
    // With no destructor it is cheap to reach, and still works while other thread-locals drop.
    static CURRENT: ManuallyDrop<Cell<Option<Rc<Core>>>> = const { ManuallyDrop::new(Cell::new(None)) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    // A quicker way to the same executor while its run loop is on, for the wake path.
    static RUNNING: Scoped<Core> = const { Scoped::new() };
}

/// Runs the run loop of `core`, which is current.
pub(super) fn run_as<R>(core: &Core, run_loop: impl FnOnce() -> R) -> R {
    RUNNING.with(|running| running.lend(core, run_loop))
}

/// Calls `act` with the current executor, if its run loop is the innermost thing on this thread.
#[inline(always)]
pub(crate) fn with_running<R>(act: impl FnOnce(Option<&Core>) -> R) -> R {
    Scoped::with(&RUNNING, act)
}

/// Calls `act` with [`current`], which it need not clone while the run loop is on.
#[inline(always)]
#[cfg(any(feature = "time", feature = "net"))]
pub(crate) fn with_current<R>(act: impl FnOnce(Option<&Core>) -> R) -> R {
    #[cold]
    fn with_entered<R>(act: impl FnOnce(Option<&Core>) -> R) -> R {
        act(current().as_deref())
    }
    with_running(
        #[inline(always)]
        |running| match running {
            Some(_) => act(running),
            None => with_entered(act),
        },
    )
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

/// The task that is being polled, and its executor.
pub(crate) fn running_task() -> Option<(Rc<Core>, TaskRef)> {
    let core = current()?;
    let task = core.find(turn::key())?;
    Some((core, task))
}

/// Acts on the unfinished task `id`: now if its executor is current, and otherwise by mail.
pub(crate) fn with_task(
    key: Key,
    id: Option<Id>,
    act: impl FnOnce(&Core, TaskRef) + Send + 'static,
) {
    let act = move |core: &Core| {
        if let Some(task) = core.find(key)
            && id.is_none_or(|id| id == task.id)
            && !task.flags.any(Flags::DONE)
        {
            act(core, task);
        }
    };
    match current() {
        Some(core) if core.id.get() == key.executor() => act(&core),
        _ => {
            if let Some(mailbox) = mailbox::find(key.executor()) {
                // A closed mailbox means that the task is gone.
                _ = mailbox.post(None, act, |act| Box::new(move || act(&expect("a job"))));
            }
        }
    }
}

/// Makes an executor current until it is dropped.
pub(crate) struct Entered {
    previous: Option<Rc<Core>>,
    hid_running: bool,
    /// How many there were on this thread before it.
    depth: usize,
}

impl Entered {
    pub fn new(core: &Rc<Core>) -> Self {
        Self {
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
        RUNNING.with(|running| running.show(self.hid_running));
        CURRENT.with(|current| current.replace(self.previous.take()));
    }
}

impl Core {
    /// Calls `act` with the executor of `task`, which is quick while that is the one running.
    #[inline(always)]
    pub fn with_owner<R>(task: &TaskRef, act: impl FnOnce(&Self) -> R) -> R {
        #[cold]
        fn elsewhere<R>(task: &TaskRef, act: impl FnOnce(&Core) -> R) -> R {
            act(&task.owner::<Core>())
        }
        with_running(|running| match running {
            Some(core) if task.is_in(&core.storage) => act(core),
            _ => elsewhere(task, act),
        })
    }

    /// The task that `key` was made for, or rarely a later one with the same key.
    #[inline]
    pub fn find(&self, key: Key) -> Option<TaskRef> {
        if key.executor() != self.id.get() {
            return None;
        }
        self.storage
            .find(key.slot())
            .filter(|task| key.suits(task.id))
    }
}
