//! A task's view of itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Id;
use crate::join_error::Origin;
use crate::key::Key;
use crate::policy::Ready;
use crate::raw::{Owner, Standing, TaskRef};
use crate::scheduler::{Core, context};

/// The task that is running.
///
/// # Panics
/// Outside a task.
///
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
    #[cfg(feature = "pool")]
    if let Some(task) = crate::pool::current_task() {
        return Some(task);
    }
    context::running_task().map(|(core, task)| Task::new(&core, &task))
}

/// Names a task. Any thread may hold one, also after the task has ended.
#[derive(Debug)]
pub struct Task {
    pub(crate) key: Key,
    origin: Origin,
    known_priority: KnownPriority,
}

#[derive(Debug)]
enum KnownPriority {
    /// A copy of what the task's executor holds.
    Last(AtomicU8),
    /// The priority itself, which a pool task reads around each poll.
    #[cfg_attr(not(feature = "pool"), allow(dead_code))]
    Shared(Arc<AtomicU8>),
}

impl KnownPriority {
    fn new(priority: u8) -> Self {
        Self::Last(AtomicU8::new(priority))
    }

    fn get(&self) -> &AtomicU8 {
        match self {
            Self::Last(priority) => priority,
            Self::Shared(priority) => priority,
        }
    }
}

impl Task {
    pub(crate) fn new(core: &Core, task: &TaskRef) -> Self {
        Self {
            key: core.key_of(task),
            origin: core.origin(task),
            known_priority: KnownPriority::new(task.priority()),
        }
    }

    pub(crate) fn ended(origin: Origin) -> Self {
        Self {
            key: Key::NONE,
            origin,
            known_priority: KnownPriority::new(Standing::default().priority),
        }
    }

    /// A pool task. `key` is that of its worker's root, whose id is another.
    #[cfg(feature = "pool")]
    pub(crate) fn in_pool(key: Key, origin: Origin, priority: Arc<AtomicU8>) -> Self {
        Self {
            key,
            origin,
            known_priority: KnownPriority::Shared(priority),
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        self.origin.clone()
    }

    /// Its id, which no other task of this process ever has.
    pub fn id(&self) -> Id {
        self.origin.id
    }

    /// Its name, if [`Builder::name`](super::Builder::name) gave it one.
    pub fn name(&self) -> Option<&str> {
        self.origin.name.as_deref()
    }

    /// Its priority. Outside its executor, this is the last one that this value saw or set.
    pub fn priority(&self) -> u8 {
        let task = context::current().and_then(|core| core.find(self.key));
        if let Some(task) = task.filter(|task| task.id == self.origin.id) {
            self.known_priority.get().store(task.priority(), Relaxed);
        }
        self.known_priority.get().load(Relaxed)
    }

    /// Changes its priority, also if it is queued already. Children spawned later inherit it.
    ///
    /// A pool task that waits or is queued gets its new place only when its old one comes up.
    pub fn set_priority(&self, priority: u8) {
        self.known_priority.get().store(priority, Relaxed);
        context::with_task(self.key, Some(self.origin.id), move |core, task| {
            core.set_priority(task, priority)
        });
    }
}

impl Clone for Task {
    fn clone(&self) -> Self {
        Self {
            origin: self.origin(),
            known_priority: match &self.known_priority {
                KnownPriority::Last(_) => KnownPriority::new(self.priority()),
                KnownPriority::Shared(priority) => KnownPriority::Shared(Arc::clone(priority)),
            },
            ..*self
        }
    }
}

impl Ready {
    /// The task, with its name; or `None` if it is gone, or outside its executor.
    pub fn task(&self) -> Option<Task> {
        let core = context::current()?;
        let task = core
            .storage()
            .find(self.slot())
            .filter(|task| task.id == self.id)?;
        Some(Task::new(&core, &task))
    }
}

impl<T> super::JoinHandle<T> {
    /// The task that this handle joins.
    pub fn task(&self) -> Task {
        Task::new(&self.core(), self.task_ref())
    }
}
