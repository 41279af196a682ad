//! What the tasks of a round share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::Waker;

use fred_executor::task::AbortHandle;
use fred_executor::time::Clock;
use fred_executor::{Executor, LocalSpawner, OnPanic, Task};

use crate::census::Census;
use crate::ledger::{self, Serial};
use crate::operations::{Locks, Menu};
use crate::pausing::Pause;
use crate::policies;
use crate::remote::Remote;
use crate::spawning::{Child, KnownLane};

thread_local! {
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

pub fn one_in(chances: u32) -> bool {
    fastrand::u32(..chances) == 0
}

pub fn any_of<T, const N: usize>(choices: [T; N]) -> T {
    fastrand::choice(choices).unwrap()
}

/// What holds for a whole round.
#[derive(Clone, Copy)]
pub struct Plan {
    pub clock: Clock,
    pub max_tasks: Option<usize>,
    pub on_panic: OnPanic,
    pub has_remote_thread: bool,
    pub has_faulty_policies: bool,
    pub has_wild_destructors: bool,
    pub fails_tasks: bool,
    pub steps_per_scope: u32,
    pub forgets_handles: bool,
    /// The first rank turns off the quickest way to spawn, so some rounds have none.
    pub uses_ranks: bool,
}

impl Plan {
    pub fn random() -> Self {
        Self {
            clock: match one_in(10) {
                true => Clock::Real,
                false => any_of([Clock::Virtual, Clock::Manual]),
            },
            max_tasks: one_in(5).then(|| fastrand::usize(1..100)),
            on_panic: any_of([OnPanic::Stop, OnPanic::Stop, OnPanic::Continue]),
            has_remote_thread: one_in(2),
            has_faulty_policies: one_in(4),
            has_wild_destructors: one_in(2),
            fails_tasks: one_in(3),
            steps_per_scope: any_of([2, 40, 40]),
            forgets_handles: one_in(8),
            uses_ranks: one_in(2),
        }
    }

    pub fn executor(&self) -> Executor {
        Executor::builder()
            .policy(policies::random(self))
            .clock(self.clock)
            .capacity(any_of([0, 1, 64, 2000]))
            .max_tasks(self.max_tasks.unwrap_or(usize::MAX))
            .quantum(std::time::Duration::from_micros(any_of([0, 3, 1000])))
            .on_unobserved_panic(self.on_panic)
            .build()
    }
}

pub struct World {
    pub plan: Plan,
    pub menu: Menu,
    operations_left: Cell<u32>,
    pub spawner: LocalSpawner,
    pub remote: Option<Remote>,
    pub census: RefCell<Census>,
    pub locks: Locks,
    pub children: Shelf<Child>,
    pub abort_handles: Shelf<(Serial, AbortHandle)>,
    pub tasks: Shelf<Task>,
    pub wakers: Shelf<Waker>,
    pub lanes: Shelf<KnownLane>,
    /// The host ends these before it blocks.
    pub pauses: Shelf<Pause>,
    pub host_is_blocked: Cell<bool>,
    pub clock_is_paused: Cell<bool>,
}

impl World {
    pub fn install(plan: Plan, executor: &Executor, remote: Option<Remote>) {
        WORLD.set(Some(Rc::new(Self {
            plan,
            menu: Menu::random(),
            operations_left: Cell::new(fastrand::u32(1..any_of([100, 2000, 10_000]))),
            spawner: executor.local_spawner(),
            remote,
            census: RefCell::default(),
            locks: Locks::new(),
            children: Shelf::default(),
            abort_handles: Shelf::default(),
            tasks: Shelf::default(),
            wakers: Shelf::default(),
            lanes: Shelf::default(),
            pauses: Shelf::default(),
            host_is_blocked: Cell::new(false),
            clock_is_paused: Cell::new(false),
        })));
    }

    pub fn uninstall() -> Self {
        Rc::into_inner(WORLD.take().unwrap()).expect("no task is left to hold the world")
    }

    /// Counts an operation, if the round has one left. This is why every round ends.
    pub fn spend(&self) -> bool {
        let has_one = !self.is_spent();
        if has_one {
            self.operations_left.update(|left| left - 1);
            ledger::count(|tally| tally.operations += 1);
        }
        has_one
    }

    pub fn is_spent(&self) -> bool {
        self.operations_left.get() == 0
    }
}

pub fn world() -> Rc<World> {
    try_world().expect("this is the executor's thread")
}

pub fn try_world() -> Option<Rc<World>> {
    WORLD.with_borrow(Clone::clone)
}

/// Things that any task may pick up. Nothing is dropped while it is borrowed.
pub struct Shelf<T>(RefCell<Vec<T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Shelf<T> {
    /// A full shelf drops something, so that most of what it holds is recent.
    pub fn put(&self, thing: T) {
        let is_full = self.0.borrow().len() >= 12;
        let _evicted = is_full.then(|| self.take());
        self.0.borrow_mut().push(thing);
    }

    pub fn take(&self) -> Option<T> {
        let mut things = self.0.borrow_mut();
        let index = fastrand::choice(0..things.len())?;
        Some(things.swap_remove(index))
    }
}

impl<T: Clone> Shelf<T> {
    pub fn copy(&self) -> Option<T> {
        fastrand::choice(self.0.borrow().iter()).cloned()
    }
}
