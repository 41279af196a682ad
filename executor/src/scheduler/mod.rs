//! The scheduler: which task runs when, and how tasks start and end.
//!
//! [`Core`] is made of parts, each with private fields in a module of its own. `run`, `poll`, `wake`,
//! `spawn`, `ending` and `shutdown` lead a task through them. Features come in through [`hooks`].
//!
//! No foreign code (a future, a destructor, a waker, a policy) runs while a `RefCell` that it
//! could reach is borrowed, so any of it may spawn, wake and abort.

mod awaited;
pub(crate) mod context;
mod countdown;
mod deadline;
mod dump;
mod ending;
mod extras;
pub(crate) mod hooks;
mod host;
mod lanes;
mod liveness;
mod mail;
mod memory;
mod poll;
mod quantum;
mod refusals;
mod run;
mod shutdown;
mod slice;
mod spawn;
mod trace;
mod wake;

use std::cell::{Cell, OnceCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use crate::base::{ExecutorId, Flags, Key, OnPanic, TaskAddress};
use crate::mailbox::{Address, Origin};
use crate::policy::AnyPolicy;
use crate::raw::{Owner, Storage, TaskRef};
use crate::scheduler::hooks::Hooks;
use crate::wait::current_poll;
pub(crate) use awaited::AwaitedRun;
pub(crate) use ending::ExitValue;
pub(crate) use extras::{Collector, FinishedFlag, Joiner};
pub(crate) use lanes::LaneQueue;
pub(crate) use run::{Goal, Run};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub capacity: usize,
    pub max_tasks: usize,
    pub on_panic: OnPanic,
    pub quantum: Duration,
    pub shutdown_timeout: Duration,
}

/// Whose code is running, which decides what a wake-up or a spawn means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// No run is on, so it is the code that owns the executor.
    Host,
    Tasks,
    /// The run loop is delivering events from outside the tasks.
    Events,
    /// Every task is being dropped, and so is any new one.
    Shutdown,
    /// The executor has been dropped, and only handles keep this core.
    Closed,
}

/// One executor's state.
pub(crate) struct Core {
    /// `NONE` once the executor is closed, as another may then have the id.
    id: Cell<ExecutorId>,
    address: Address,
    settings: Settings,
    mode: Cell<Mode>,
    this: Weak<Self>,
    /// The task whose poll has made another executor current, while that lasts.
    outer_task: Cell<Key>,

    countdown: countdown::Countdown,
    counts: spawn::TaskCounts,
    deadline: deadline::Deadline,
    endings: ending::Endings,
    extras: extras::Extras,
    host: host::Host,
    lanes: lanes::Lanes,
    liveness: liveness::Liveness,
    spawner_origin: OnceCell<Arc<Origin>>,
    load: memory::LoadSamples,
    mail: mail::Mail,
    observers: hooks::Observers,
    quantum: quantum::Quantum,
    refusals: refusals::Refusals,
    reports: ending::Reports,
    sources: hooks::Sources,
    spans: trace::Spans,
    storage: Storage,
}

impl Owner for Core {
    fn storage(&self) -> &Storage {
        &self.storage
    }

    fn scope_has_ended(&self) {
        self.host.scope_end().wake_all();
    }
}

impl Core {
    #[track_caller]
    pub fn new(settings: Settings, policy: AnyPolicy) -> Rc<Self> {
        let address = Address::acquire();
        let lanes = lanes::Lanes::new(policy, settings.capacity.min(settings.max_tasks));
        Rc::new_cyclic(|this: &Weak<Self>| Self {
            id: Cell::new(address.id),
            address,
            settings,
            mode: Cell::new(Mode::Host),
            this: this.clone(),
            outer_task: Cell::new(Key::NONE),
            countdown: Default::default(),
            counts: Default::default(),
            deadline: Default::default(),
            endings: Default::default(),
            extras: Default::default(),
            host: Default::default(),
            lanes,
            liveness: Default::default(),
            spawner_origin: OnceCell::new(),
            load: Default::default(),
            mail: Default::default(),
            observers: Default::default(),
            quantum: Default::default(),
            refusals: Default::default(),
            reports: Default::default(),
            sources: Default::default(),
            spans: Default::default(),
            storage: Storage::new(address.id, this.clone()),
        })
    }

    /// The door that features use.
    #[inline]
    pub fn hooks(&self) -> Hooks<'_> {
        Hooks::new(self)
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    fn set_mode(&self, mode: Mode) {
        self.mode.set(mode);
        self.lanes.choose_shortcuts(mode);
    }

    #[inline]
    pub fn lanes(&self) -> &lanes::Lanes {
        &self.lanes
    }

    #[inline]
    pub fn extras(&self) -> &extras::Extras {
        &self.extras
    }

    #[inline]
    pub fn host(&self) -> &host::Host {
        &self.host
    }

    pub fn quantum(&self) -> &quantum::Quantum {
        &self.quantum
    }

    pub fn counts(&self) -> &spawn::TaskCounts {
        &self.counts
    }

    #[inline]
    pub fn key_of(&self, task: &TaskRef) -> Key {
        Key::new(self.id.get(), task.slot(), task.id)
    }

    #[inline]
    pub fn address_of(&self, task: &TaskRef) -> TaskAddress {
        let (key, id) = (self.key_of(task), task.id);
        TaskAddress { key, id }
    }

    /// What its spawners share, so that a new one allocates nothing.
    pub fn spawner_origin(&self) -> Arc<Origin> {
        let make = || Origin {
            executor: self.address,
            on_panic: self.settings.on_panic,
            has_jobs: false,
        };
        Arc::clone(self.spawner_origin.get_or_init(|| make().into()))
    }

    /// The task that `key` was made for, or rarely a later one with the same key.
    #[inline]
    pub fn find(&self, key: Key) -> Option<TaskRef> {
        if key.executor() != self.id.get() {
            return None;
        }
        let task = self.storage.find(key.slot());
        task.filter(|task| key.suits(task.id))
    }

    /// The task that is being polled, even if another executor is running inside its poll.
    fn task_in_poll(&self) -> Option<TaskRef> {
        self.find(current_poll::key())
            .or_else(|| self.find(self.outer_task.get()))
    }

    pub fn find_unfinished(&self, TaskAddress { key, id }: TaskAddress) -> Option<TaskRef> {
        let task = self.find(key)?;
        (task.id == id && !task.flags.any(Flags::DONE)).then_some(task)
    }

    /// Calls `act` with the executor of `task`, which is quick while that is the one running.
    #[inline(always)]
    pub fn with_owner<R>(task: &TaskRef, act: impl FnOnce(&Self) -> R) -> R {
        #[cold]
        fn elsewhere<R>(task: &TaskRef, act: impl FnOnce(&Core) -> R) -> R {
            act(&task.owner::<Core>())
        }
        context::with_running(|running| match running {
            Some(core) if task.is_in(&core.storage) => act(core),
            _ => elsewhere(task, act),
        })
    }
}
