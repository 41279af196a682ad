//! Everything that a worker does to its executor's scheduler.

use std::cell::Cell;
use std::rc::Rc;

use crate::key::Key;
use crate::scheduler::sources::{Kind, Source};
#[cfg(feature = "tracing")]
pub(super) use crate::scheduler::trace::is_on as is_tracing;
use crate::scheduler::turn::{self, Events};
use crate::scheduler::{Core, Exit};
use crate::task::guest;
use crate::{Executor, RunError};

pub(super) struct Bridge {
    core: Rc<Core>,
    /// Pool tasks are polled under the key of the executor's main task, and cancelled under none.
    key: Cell<Key>,
}

impl Bridge {
    pub fn new(executor: &Executor, source: impl Source) -> Self {
        let core = Rc::clone(&executor.core);
        core.source_or(Kind::Pool, || Rc::new(source));
        let key = Cell::new(Key::NONE);
        Self { core, key }
    }

    pub fn address(&self) -> crate::mailbox::Address {
        self.core.address
    }

    /// Says whether pool tasks run inside the poll that the executor is in now, or inside none.
    pub fn set_in_main_task(&self, is_inside: bool) {
        self.key
            .set(if is_inside { turn::key() } else { Key::NONE });
    }

    pub fn is_main(&self, key: Key) -> bool {
        self.key.get() == key
    }

    /// Resets the budget, the quantum and all else that the scheduler keeps for one poll.
    #[inline(always)]
    pub fn begin_poll(&self) {
        turn::begin(self.key.get());
    }

    /// Counts one more poll within the main task's. [`has_news`](Self::has_news) must be false.
    #[inline(always)]
    pub fn count_poll(&self) {
        self.core.countdown.count();
    }

    /// Whether the executor has anything to do besides polling its main task.
    pub fn has_work(&self) -> bool {
        self.core.has_work()
    }

    /// A quicker [`has_work`](Self::has_work), for when that was false as the main task's poll began.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.core.has_news()
    }

    /// Has the executor look at the pool's source from time to time, while it is active.
    pub fn activate_source(&self) {
        self.core.pace_sources();
    }

    #[inline(always)]
    pub fn uses_interrupts(&self) -> bool {
        self.core.supervisor.get().is_some()
    }

    /// If the running task has been failed, records that as its exit, and says so.
    #[cold]
    pub fn exit_if_failed(&self) -> bool {
        guest::exit_if_failed(&self.core)
    }

    pub fn take_exit(&self) -> Option<Exit> {
        self.core.take_exit()
    }

    /// Drops the executor's own tasks, and waits for its blocking jobs.
    pub fn clear(&self) -> impl Iterator<Item = RunError> {
        let mut failures = self.core.clear();
        std::iter::from_fn(move || failures.pop())
    }
}

/// Whether the running task has called `exit`, or has been failed, in this poll.
#[inline(always)]
pub(super) fn has_exited() -> bool {
    turn::events().contains(Events::EXITED)
}

/// Whether the running task has woken itself through one of this crate's yields.
#[inline(always)]
pub(super) fn has_yielded() -> bool {
    turn::events().contains(Events::GAVE_WAY)
}
