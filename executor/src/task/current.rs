//! A task's view of itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Id;
use super::guest::{self, Guest};
use crate::base::{Flags, Identity, Key, TaskAddress};
use crate::policy::Ready;
use crate::raw::{Attributes, Owner, TaskRef};
use crate::scheduler::{Core, context};
use crate::wait::current_poll;

/// Returns the [`Task`] that is running, for its id, name, priority and rank.
///
/// # Panics
/// Outside a task.
///
/// # Example
/// ```
/// use fred_executor::{current, run, spawn};
///
/// run(async {
///     let child = spawn(async { current().id() });
///     assert_eq!(child.id(), child.await.unwrap());
/// });
/// ```
#[track_caller]
pub fn current() -> Task {
    try_current().expect("`current` needs a running task: call it inside one, or use `try_current`")
}

/// The task that is running, or `None` outside a task.
pub fn try_current() -> Option<Task> {
    if let Some(guest) = guest::running() {
        return Some(Task::from_guest(guest));
    }
    context::running_task().map(|(core, task)| Task::new(&core, &task))
}

/// The id of the task that is running, or whose future is being dropped.
///
/// # Panics
/// Outside a task.
///
/// # Example
/// ```
/// use fred_executor::{run, spawn, task};
///
/// run(async {
///     let child = spawn(async { task::id() });
///     assert_eq!(child.id(), child.await.unwrap());
/// });
/// ```
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` needs a running task: call it inside one, or use `task::try_id`")
}

/// The id of the task that is running or being dropped, or `None` outside a task.
pub fn try_id() -> Option<Id> {
    let guest = guest::running().map(|guest| guest.identity().id);
    guest.or_else(current_poll::id)
}

/// A reference to a task, which tells its id and name, and can change its priority and rank.
///
/// Get one from [`current`] or [`JoinHandle::task`](super::JoinHandle::task). Any thread may hold
/// it, also after the task has ended.
#[derive(Debug)]
pub struct Task {
    key: Key,
    identity: Identity,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// An executor owns the task. This is a copy of the priority that it holds.
    Local(AtomicU8),
    Guest(Arc<Guest>),
}

impl Task {
    pub(crate) fn new(core: &Core, task: &TaskRef) -> Self {
        Self {
            key: core.key_of(task),
            identity: core.extras().identity(task),
            kind: Kind::Local(task.priority().into()),
        }
    }

    /// The unfinished task or guest that is being polled under `key`, or was polled last under it.
    pub(crate) fn polled_under(key: Key) -> Option<Self> {
        if let Some(runner) = guest::runner_of(key) {
            return runner
                .running()
                .or_else(|| runner.latest())
                .map(Self::from_guest);
        }
        let core = context::current()?;
        let task = core.find(key).filter(|task| !task.flags.any(Flags::DONE))?;
        Some(Self::new(&core, &task))
    }

    pub(crate) fn address(&self) -> TaskAddress {
        let (key, id) = (self.key, self.id());
        TaskAddress { key, id }
    }

    pub(crate) fn ended(identity: Identity) -> Self {
        Self {
            key: Key::NONE,
            identity,
            kind: Kind::Local(Attributes::default().priority.into()),
        }
    }

    pub(crate) fn from_guest(guest: Arc<Guest>) -> Self {
        Self {
            key: Key::NONE,
            identity: guest.identity(),
            kind: Kind::Guest(guest),
        }
    }

    pub(crate) fn as_guest(&self) -> Option<&Guest> {
        match &self.kind {
            Kind::Local(_) => None,
            Kind::Guest(guest) => Some(guest),
        }
    }

    pub(crate) fn identity(&self) -> Identity {
        self.identity.clone()
    }

    /// Its id, which no other task of this process ever has.
    pub fn id(&self) -> Id {
        self.identity.id
    }

    /// Its name, if [`Builder::name`](super::Builder::name) gave it one.
    pub fn name(&self) -> Option<&str> {
        self.identity.name.as_deref()
    }

    /// The task's [priority](super::Builder::priority).
    ///
    /// Outside the task's executor, it is the last priority that this `Task` read or set.
    pub fn priority(&self) -> u8 {
        let copy = match &self.kind {
            Kind::Local(copy) => copy,
            Kind::Guest(guest) => return guest.priority(),
        };
        let task = context::current().and_then(|core| core.find(self.key));
        if let Some(task) = task.filter(|task| task.id == self.id()) {
            copy.store(task.priority(), Relaxed);
        }
        copy.load(Relaxed)
    }

    /// Its [rank](super::Builder::rank), or `None` if it has finished or its executor is not current.
    pub fn rank(&self) -> Option<i64> {
        let core = context::current()?;
        Some(core.extras().rank(&core.find_unfinished(self.address())?))
    }

    /// Changes the task's [rank](super::Builder::rank), even if it is in the ready queue already.
    /// Children that it spawns later inherit the new one.
    ///
    /// # Panics
    /// If it is a pool's task, as the pool has no ranks.
    #[track_caller]
    pub fn set_rank(&self, rank: i64) {
        assert!(
            self.as_guest().is_none(),
            "a pool's task has no rank: give it a priority instead"
        );
        context::with_task(self.address(), move |core, task| {
            core.lanes().set_rank(core, &task, rank)
        });
    }

    /// Changes the task's [priority](super::Builder::priority), even if it is in the ready queue
    /// already. Children that it spawns later inherit the new one.
    pub fn set_priority(&self, priority: u8) {
        match &self.kind {
            Kind::Local(copy) => copy.store(priority, Relaxed),
            Kind::Guest(guest) => return guest.set_priority(priority),
        }
        context::with_task(self.address(), move |core, task| {
            core.lanes().set_priority(core, task, priority)
        });
    }
}

impl Clone for Task {
    fn clone(&self) -> Self {
        Self {
            identity: self.identity(),
            kind: match &self.kind {
                Kind::Local(_) => Kind::Local(self.priority().into()),
                Kind::Guest(guest) => Kind::Guest(Arc::clone(guest)),
            },
            ..*self
        }
    }
}

impl Ready {
    /// The task that this token stands for, or `None` if it is gone or its executor is not current.
    pub fn task(&self) -> Option<Task> {
        let core = context::current()?;
        let task = Owner::storage(&*core)
            .find(self.token.slot())
            .filter(|task| task.id == self.id())?;
        Some(Task::new(&core, &task))
    }
}

impl<T> super::JoinHandle<T> {
    /// The task that this handle joins.
    pub fn task(&self) -> Task {
        Task::new(&self.core(), self.task_ref())
    }
}
