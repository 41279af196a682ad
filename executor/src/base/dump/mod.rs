//! A picture of every task and what it waits for.

mod cycles;
mod display;

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use crate::base::Id;
pub(crate) use display::CycleIn;

/// A list of an executor's unfinished tasks at one moment, and what each waits for.
///
/// [`dump`](crate::dump()) makes one.
///
/// Its `Display` lists unread failures, full lanes and cycles, and then the tasks. Past 32 tasks,
/// it groups those that were spawned on the same line and wait for the same kind of thing.
#[derive(Clone, PartialEq, Eq)]
pub struct Dump {
    tasks: Vec<TaskInfo>,
    cycles: Vec<Cycle>,
    full_lanes: Box<[FullLane]>,
    unread_failures: Box<[String]>,
}

impl Dump {
    /// `tasks` are in the order of their ids.
    pub(crate) fn new(
        tasks: Vec<TaskInfo>,
        full_lanes: Vec<FullLane>,
        unread: Vec<String>,
    ) -> Self {
        let mut dump = Self {
            tasks,
            cycles: Vec::new(),
            full_lanes: full_lanes.into(),
            unread_failures: unread.into(),
        };
        dump.cycles = cycles::find(&dump);
        dump
    }

    /// The tasks, in the order of their ids.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// The task with this id, or `None` if the dump does not list it.
    pub fn task(&self, id: Id) -> Option<&TaskInfo> {
        self.index_of(id).map(|index| &self.tasks[index])
    }

    /// Cycles of tasks that wait for each other, through joins and locks. No task is in two.
    pub fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    /// The lanes whose [`max_in_flight`](crate::Lane::max_in_flight) keeps tasks from starting.
    pub fn full_lanes(&self) -> &[FullLane] {
        &self.full_lanes
    }

    /// The numbers of the [paused](crate::Lane::pause) lanes that have tasks.
    pub fn paused_lanes(&self) -> Vec<u16> {
        let paused = self
            .tasks
            .iter()
            .filter(|task| task.waits.contains(&Wait::PausedLane));
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            paused.map(|task| task.lane),
        ))
    }

    /// The messages of tasks that have failed, and whose handles have not been read yet.
    ///
    /// Such a failure is often why the other tasks are stuck.
    pub fn unread_failures(&self) -> &[String] {
        &self.unread_failures
    }

    fn index_of(&self, id: Id) -> Option<usize> {
        self.tasks.binary_search_by_key(&id, |task| task.id).ok()
    }
}

/// One task in a [`Dump`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskInfo {
    /// Its id.
    pub id: Id,
    /// Its name, if it was given one.
    pub name: Option<Arc<str>>,
    /// The line that spawned it.
    pub location: &'static Location<'static>,
    /// Whether it is the main task, such as the future of `run` or `block_on`.
    pub is_main: bool,
    /// The number of its [`Lane`](crate::Lane), or zero for the executor's own.
    pub lane: u16,
    /// Its priority.
    pub priority: u8,
    /// What it is doing.
    pub state: State,
    /// What can wake it, if it is waiting, and what holds it back. If a waiting task has none of these,
    /// only an abort can end its wait.
    pub waits: Vec<Wait>,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// It has not been polled yet.
    NotStarted,
    /// It waits only to be picked.
    Ready,
    /// It is being polled.
    Running,
    /// It waits to be woken.
    Waiting,
}

/// Something that a task waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// The end of another task, through its handle or a `JoinSet`.
    Task(Id),
    /// A [`WaitQueue`](crate::WaitQueue): a lock, a channel or a socket.
    Queue {
        /// What kind of thing it is, such as `Mutex`.
        label: &'static str,
        /// A number that no other queue of its thread has.
        number: u64,
        /// The task that holds it, if it is a lock that knows.
        holder: Option<Id>,
    },
    /// A lock, permit or notification that has been granted to a future that is no longer polled.
    ///
    /// This happens when a future that waits in a [`WaitQueue`](crate::WaitQueue) loses a
    /// `select!`, and is kept.
    #[non_exhaustive]
    Granted {
        /// What kind of thing it is, such as `Mutex`.
        label: &'static str,
        /// A number that no other queue of its thread has.
        number: u64,
        /// The task that polled that future last, unless it has ended or is another executor's.
        task: Option<Id>,
        /// Whether it is known that nothing else can end the wait, as with a mutex.
        is_exclusive: bool,
    },
    /// The result of a blocking job.
    BlockingJob,
    /// Room to start in its lane. See [`Dump::full_lanes`].
    FullLane,
    /// The end of its lane's [pause](crate::Lane::pause).
    PausedLane,
    /// A timer.
    Timer {
        /// How long until it fires, or `None` for never.
        remaining: Option<Duration>,
    },
    /// Something that the executor cannot see, such as another crate's channel.
    ///
    /// The task's waker has been cloned at some time, so whatever holds the clone may wake it.
    Foreign,
}

impl Wait {
    /// The task that must move before this wait ends.
    fn blocker(&self) -> Option<Id> {
        match *self {
            Self::Task(id) => Some(id),
            Self::Queue { holder, .. } => holder,
            Self::Granted { task, .. } => task,
            Self::BlockingJob
            | Self::FullLane
            | Self::PausedLane
            | Self::Timer { .. }
            | Self::Foreign => None,
        }
    }
}

/// Tasks that each wait for the next, and the last for the first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Cycle {
    /// The tasks, starting from the lowest id.
    pub tasks: Vec<Id>,
    /// Whether the tasks wait only for each other. If not, something else, such as a timeout, may
    /// still break the cycle.
    pub is_closed: bool,
}

/// A lane whose [`max_in_flight`](crate::Lane::max_in_flight) keeps tasks from starting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FullLane {
    /// The lane's number.
    pub number: u16,
    /// Its `max_in_flight`.
    pub limit: usize,
    /// The tasks that are in flight, from the lowest id.
    pub in_flight: Vec<Id>,
    /// How many tasks wait to start.
    pub held_back: usize,
}
