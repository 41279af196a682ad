//! The ways to start a task.

use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use super::{JoinHandle, Lane};
use crate::base::SpawnError;
use crate::raw::{Attributes, NewTask, TaskRef};
use crate::scheduler::{Core, context};

/// Starts a task on the current executor, and returns the handle to its result.
///
/// The future need not be `Send`. It is first polled when the policy picks it, never by this call.
/// It runs whether or not the handle is kept, and inherits this task's lane, priority and rank.
///
/// # Panics
/// Outside an executor, or if it is at its [`max_tasks`](crate::Builder::max_tasks).
///
/// # Example
/// ```
/// use std::rc::Rc;
/// use fred_executor::{run, spawn};
///
/// run(async {
///     let name = Rc::new("fred");
///     assert_eq!(spawn(async move { name.len() }).await.unwrap(), 4);
/// });
/// ```
#[inline(always)]
#[track_caller]
pub fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> JoinHandle<F::Output> {
    // A larger future is copied whatever we do, and each move of it takes stack in a debug build.
    if const { size_of::<F>() > 1024 } {
        return spawn_on_current(future);
    }
    let location = Location::caller();
    // A refusal is left to `spawn_with_care`, as a panic in a closure cannot name the caller's line.
    if !context::with_running(|core| core.is_some_and(Core::admits_quickly)) {
        return spawn_with_care([future]);
    }
    // This is inlined, as copying a future that has just been written field by field stalls store forwarding.
    context::with_running(
        #[inline(always)]
        |core| {
            let core = core.expect("it was running a moment ago");
            JoinHandle::new(core.spawn(future, core.new_task_at(location)))
        },
    )
}

/// The array is a moved copy, so that the caller's future needs no address of its own.
#[cold]
#[track_caller]
fn spawn_with_care<F: Future<Output: 'static> + 'static>(
    [future]: [F; 1],
) -> JoinHandle<F::Output> {
    spawn_on_current(future)
}

#[inline(always)]
#[track_caller]
fn spawn_on_current<F: Future<Output: 'static> + 'static>(future: F) -> JoinHandle<F::Output> {
    let core = context::expect("spawn");
    JoinHandle::new(core.spawn(future, core.admit_or_panic()))
}

/// Starts a task, or gives the future back if the current executor is at its
/// [`max_tasks`](crate::Builder::max_tasks).
///
/// Otherwise it is [`spawn`].
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// use fred_executor::{Executor, try_spawn};
///
/// Executor::builder().max_tasks(0).build().run(async {
///     let refused = try_spawn(async { 1 }).unwrap_err();
///     assert_eq!(refused.into_future().await, 1);
/// });
/// ```
#[inline]
#[track_caller]
pub fn try_spawn<F: Future<Output: 'static> + 'static>(
    future: F,
) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
    Builder::new().try_spawn_with(&context::expect("try_spawn"), future)
}

/// Starts a task with a name, a priority, a rank or a lane.
///
/// ```
/// use fred_executor::{current, run, task};
///
/// run(async {
///     let task = task::Builder::new().name("audio").priority(200).spawn(async { current() });
///     let task = task.await.unwrap();
///     assert_eq!((task.name(), task.priority()), (Some("audio"), 200));
/// });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `spawn` to start the task"]
pub struct Builder {
    name: Option<Arc<str>>,
    priority: Option<u8>,
    rank: Option<i64>,
    lane: Option<Lane>,
}

impl Builder {
    /// Makes the settings of a task that has no name, and inherits its priority, rank and lane.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name by which errors and diagnostics call the task.
    pub fn name(mut self, name: impl Into<Arc<str>>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the task's priority. The policy [`Priority`](crate::policy::Priority) runs the highest
    /// first.
    ///
    /// The task's children inherit it. A task with nothing to inherit has 128.
    pub fn priority(mut self, priority: u8) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Sets the task's rank. The policy [`Ranked`](crate::policy::Ranked) runs the lowest first.
    ///
    /// The task's children inherit it. A task with nothing to inherit has 0.
    pub fn rank(mut self, rank: i64) -> Self {
        self.rank = Some(rank);
        self
    }

    /// Puts the task, and so its children, in `lane`.
    pub fn lane(mut self, lane: &Lane) -> Self {
        self.lane = Some(lane.clone());
        self
    }

    /// Starts a task with these settings, and returns the handle to its result.
    ///
    /// # Panics
    /// Where [`spawn`] does or, if a lane was set, where [`Lane::spawn`] does.
    #[track_caller]
    pub fn spawn<F: Future<Output: 'static> + 'static>(self, future: F) -> JoinHandle<F::Output> {
        let core = self.executor();
        self.start(&core, future, core.admit_or_panic())
    }

    /// Starts a task with these settings, or gives the future back if the executor is at its
    /// [`max_tasks`](crate::Builder::max_tasks).
    ///
    /// # Panics
    /// Where [`try_spawn`] does or, if a lane was set, where [`Lane::try_spawn`] does.
    #[track_caller]
    pub fn try_spawn<F: Future<Output: 'static> + 'static>(
        self,
        future: F,
    ) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
        let core = self.executor();
        self.try_spawn_with(&core, future)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn try_spawn_with<F: Future<Output: 'static> + 'static>(
        self,
        core: &Rc<Core>,
        future: F,
    ) -> Result<JoinHandle<F::Output>, SpawnError<F>> {
        match core.admit() {
            Ok(new_task) => Ok(self.start(core, future, new_task)),
            Err(refusal) => Err(SpawnError {
                future: Box::new(future),
                refusal,
            }),
        }
    }

    #[track_caller]
    fn executor(&self) -> Rc<Core> {
        match &self.lane {
            Some(lane) => lane.executor(),
            None => context::expect("task::Builder::spawn"),
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn start<F: Future<Output: 'static> + 'static>(
        self,
        core: &Rc<Core>,
        future: F,
        new_task: NewTask,
    ) -> JoinHandle<F::Output> {
        let output = core.spawn(future, self.configure(core, new_task));
        self.add_extras(core, output.task());
        JoinHandle::new(output)
    }

    /// Applies the settings that a task's header holds.
    #[inline]
    #[track_caller]
    pub(super) fn configure(&self, core: &Rc<Core>, mut new_task: NewTask) -> NewTask {
        new_task.attributes.priority = self.priority.unwrap_or(new_task.attributes.priority);
        if let Some(lane) = &self.lane {
            new_task.attributes.lane = lane.id_in(core);
        }
        new_task
    }

    /// Applies the other settings to the task that has just been spawned.
    #[inline]
    pub(super) fn add_extras(self, core: &Core, task: &TaskRef) {
        if let Some(name) = self.name {
            core.extras().set_name(task, name);
        }
        if let Some(rank) = self.rank {
            core.lanes().set_rank(core, task, rank);
        }
    }
}

/// Starts a detached task that inherits nothing, on behalf of the code at `location`.
pub(crate) fn spawn_unrelated(
    future: impl Future<Output = ()> + 'static,
    name: &str,
    location: &'static Location<'static>,
) {
    let core = context::expect("spawn");
    let mut new_task = core.admit_or_panic();
    (new_task.location, new_task.attributes) = (location, Attributes::default());
    Builder::new()
        .name(name)
        .rank(0)
        .start(&core, future, new_task);
}
