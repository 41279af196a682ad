//! The scheduler. [`Core`] is its state; each file here is one thing that is done to it.
//!
//! No foreign code (a future, a destructor, a waker, a policy) runs while a `RefCell` that it
//! could reach is borrowed, so any of it may spawn, wake and abort.

mod abort;
pub(crate) mod context;
mod countdown;
mod detach;
mod exit;
mod extras;
mod finish;
mod finished_flag;
mod gate;
mod idle;
mod lanes;
mod listing;
mod memory;
mod policy_change;
mod poll;
mod quantum;
mod run;
mod shutdown;
pub(crate) mod sources;
mod spawn;
mod stack;
mod supervisor;
mod tether;
pub(crate) mod trace;
pub(crate) mod turn;
mod unobserved;
mod wait_data;
mod wait_list;
pub(crate) mod wait_nodes;
pub(crate) mod wait_queue;
mod waits;
pub(crate) mod wake;
mod withdraw;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::{Rc, Weak};
use std::time::Duration;

use slab::Slab;

use crate::error::Failures;
pub use crate::error::OnPanic;
pub(crate) use crate::join_error::Doom;
use crate::key::{ExecutorId, Id, Key, LaneId};
use crate::mailbox::Address;
use crate::policy::{AnyPolicy, Order};
use crate::raw::{Owner, Standing, Storage, TaskQueue, TaskRef};
use crate::table::Table;
pub(crate) use exit::Exit;
pub(crate) use extras::{Collector, Watcher};
pub(crate) use finished_flag::FinishedFlag;
pub(crate) use gate::Gate;
pub(crate) use lanes::LaneState;
pub(crate) use run::{Goal, Run};
pub(crate) use supervisor::{Observer, Supervisor, Verdict};
pub(crate) use tether::{Tether, Tethers};
use wait_queue::WaitQueue;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub capacity: usize,
    pub max_tasks: usize,
    pub on_panic: OnPanic,
    pub quantum: Duration,
    #[cfg(feature = "blocking")]
    pub shutdown_timeout: Duration,
}

/// Whose code is running, which decides what a wake-up or a spawn means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// No run is on.
    Host,
    Tasks,
    /// The run loop is delivering outside events.
    Events,
    /// Every task is being dropped, and so is any new one.
    Shutdown,
    Gone,
}

pub(crate) struct Core {
    /// `NONE` once the executor is gone, as another may then have the id.
    id: Cell<ExecutorId>,
    pub address: Address,
    this: Weak<Self>,
    pub settings: Settings,
    mode: Cell<Mode>,

    /// The active lane's ready tasks, in the order in which they became ready.
    ready: TaskQueue,
    /// The lane whose tasks may go straight into `ready`: the active one, while tasks run.
    open_lane: Cell<LaneId>,
    /// The active lane if it is a bare `Fifo`, which need not know why a task is ready.
    plain_lane: Cell<LaneId>,
    active: RefCell<Rc<LaneState>>,
    lanes: RefCell<Slab<Rc<LaneState>>>,
    /// The other lanes that have ready tasks, in turn.
    rotation: RefCell<VecDeque<Rc<LaneState>>>,
    /// Whether any lane has ever had `skip_first_yield`.
    may_skip_yields: Cell<bool>,
    /// What a task spawned now inherits.
    heritage: Cell<Standing>,

    pub countdown: countdown::Countdown,
    /// The poll count at which the turn ends. `None` while nothing waits for that.
    turn_ends_at: Cell<Option<u64>>,
    pub live: Cell<usize>,
    pub peak_live: Cell<usize>,
    pub spawned: Cell<u64>,
    /// A spawn needs a closer look when `live` has reached this.
    quick_spawns_below: Cell<usize>,

    /// Aborted tasks whose futures are yet to be dropped.
    doomed: TaskQueue,
    /// The errors that some of those are to end with.
    dooms: RefCell<BTreeMap<Id, Doom>>,
    /// Tasks already picked by `tick`.
    batch: TaskQueue,
    /// Lanes to give a new policy, or with none to purge of stale tokens.
    policy_changes: RefCell<VecDeque<(Rc<LaneState>, Option<AnyPolicy>)>>,
    /// Each of these ends one run.
    faults: RefCell<Failures>,
    stopped: Cell<bool>,
    /// The buffer that takes turns with the mailbox's.
    mail: Cell<Vec<Key>>,
    /// Whether the mailbox must be read within a turn, as it will not call for that itself.
    mail_is_crowded: Cell<bool>,
    /// Whether the host wants to hear of new work.
    pub host_listens: Cell<bool>,
    pub tick_waiters: WaitQueue,
    /// Held by each handle through which another thread could give this executor work.
    pub remote_handles: Tethers,
    /// Held by work on other threads that a virtual clock must wait for.
    pub outside_work: Tethers,
    /// How many unfinished tasks have had their wakers cloned.
    kept_wakers: Cell<usize>,
    sources: sources::Sources,
    pub supervisor: OnceCell<Rc<dyn Supervisor>>,
    pub observer: OnceCell<Rc<dyn Observer>>,
    spans: trace::Spans,
    /// Whether runs must repeat exactly, so that no decision may read the real clock.
    pub repeatable: Cell<bool>,

    /// Finished tasks whose handles were dropped while another result was being dropped.
    undisposed: TaskQueue,
    is_disposing: Cell<bool>,
    exit: Cell<Option<Exit>>,
    extras: RefCell<Table<extras::Extras>>,
    flags: finished_flag::FlagAllocator,
    samples: memory::LoadSamples,
    quantum: quantum::Quantum,
    storage: Storage,
}

impl Owner for Core {
    fn storage(&self) -> &Storage {
        &self.storage
    }
}

impl Core {
    #[track_caller]
    pub fn new(settings: Settings, mut policy: AnyPolicy) -> Rc<Self> {
        let address = Address::acquire();
        let may_skip_yields = policy.skips_first_yield;
        if let Some(listing) = &mut policy.listing {
            // Not left to the first spawn, which may come while the policy is in use.
            listing.reserve(settings.capacity.min(settings.max_tasks) + 1);
        }
        let lane = Rc::new(LaneState::new(LaneId::DEFAULT, policy));
        Rc::new_cyclic(|this: &Weak<Self>| Self {
            id: Cell::new(address.id),
            address,
            this: this.clone(),
            settings,
            mode: Cell::new(Mode::Host),
            ready: TaskQueue::default(),
            open_lane: Cell::new(LaneId::NONE),
            plain_lane: Cell::new(LaneId::NONE),
            active: RefCell::new(Rc::clone(&lane)),
            lanes: RefCell::new(Slab::from_iter([(LaneId::DEFAULT.index(), lane)])),
            rotation: RefCell::default(),
            may_skip_yields: Cell::new(may_skip_yields),
            heritage: Cell::default(),
            countdown: countdown::Countdown::default(),
            turn_ends_at: Cell::new(None),
            live: Cell::new(0),
            peak_live: Cell::new(0),
            spawned: Cell::new(0),
            quick_spawns_below: Cell::new(0),
            doomed: TaskQueue::default(),
            dooms: RefCell::default(),
            batch: TaskQueue::default(),
            policy_changes: RefCell::default(),
            faults: RefCell::default(),
            stopped: Cell::new(false),
            mail: Cell::default(),
            mail_is_crowded: Cell::new(false),
            host_listens: Cell::new(false),
            tick_waiters: WaitQueue::labelled("next_tick"),
            remote_handles: Tethers::default(),
            outside_work: Tethers::default(),
            kept_wakers: Cell::new(0),
            supervisor: OnceCell::new(),
            observer: OnceCell::new(),
            spans: trace::Spans::default(),
            sources: sources::Sources::default(),
            repeatable: Cell::new(false),
            undisposed: TaskQueue::default(),
            is_disposing: Cell::new(false),
            exit: Cell::new(None),
            extras: RefCell::default(),
            flags: Default::default(),
            samples: Default::default(),
            quantum: quantum::Quantum::default(),
            storage: Storage::new(address.id, this.clone()),
        })
    }

    #[inline]
    pub fn key_of(&self, task: &TaskRef) -> Key {
        Key::new(self.id.get(), task.slot(), task.id)
    }

    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    fn set_mode(&self, mode: Mode) {
        self.mode.set(mode);
        let lane = self.active.borrow();
        let is_ungated = lane.users.get() != 0 && lane.gate.get().is_none();
        let id_if = |holds| {
            if holds && is_ungated {
                lane.id
            } else {
                LaneId::NONE
            }
        };
        self.open_lane.set(id_if(mode == Mode::Tasks));
        self.plain_lane.set(id_if(
            mode != Mode::Shutdown && lane.order.get() == Order::Fifo,
        ));
    }

    /// Makes the run loop attend to its rare work before the next poll.
    fn ask_for_attention(&self) {
        self.countdown.set(0);
        self.tell_host();
    }

    /// Makes the next safe point look for interrupts, be it a checkpoint or the end of the poll.
    pub fn interrupt_soon(&self) {
        self.countdown.set(0);
        turn::with(|turn| turn.checkpoints.set(0));
    }

    /// Reports work that has turned up while no run is on.
    #[inline]
    pub fn tell_host(&self) {
        if self.host_listens.get() && self.mode.get() == Mode::Host {
            self.address.mailbox.ring();
        }
    }
}
