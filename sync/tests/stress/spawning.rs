//! Starting a task in a random way.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};

use fred_executor::policy::AnyPolicy;
use fred_executor::task::{self, Id};
use fred_executor::{JoinHandle, Lane, SpawnError, try_current};
use futures::FutureExt;

use crate::census::{self, Joinable};
use crate::ledger::Serial;
use crate::limits::LimitedLane;
use crate::operations::{self, Actor};
use crate::pausing::LaneNumber;
use crate::ranks::{self, Rank};
use crate::subject::{self, Body, Output, Subject};
use crate::world::{any_of, one_in, world};
use crate::{failures, policies};

pub struct Child {
    pub serial: Serial,
    pub handle: JoinHandle<Output>,
    pub joinable: Joinable,
}

impl Child {
    pub fn poll_join(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        census::with(|census| census[self.serial].joiner = subject::owner());
        let result = self.handle.poll_unpin(cx);
        result.map(|result| subject::check(self.serial, result))
    }

    pub async fn join(mut self) {
        poll_fn(|cx| self.poll_join(cx)).await;
    }

    pub fn abort(&self) {
        self.serial.note_local_abort();
        self.handle.abort();
    }
}

/// A lane, and its numbers in the census.
#[derive(Clone)]
pub struct KnownLane {
    pub lane: Lane,
    pub number: LaneNumber,
    pub limited: Option<LimitedLane>,
}

/// Who spawns a task, and what it chooses rather than lets the task inherit.
pub struct Origin {
    spawner: Option<Serial>,
    lane: Option<KnownLane>,
    rank: Option<i64>,
}

impl Origin {
    pub fn random(caller: Caller) -> Self {
        let world = world();
        let running = || world.census.borrow().serial_of(try_current()?.id());
        let spawner = subject::owner().or_else(running);
        // A task in flight that waited for one in another lane could fill its own lane for good.
        let is_limited = spawner.is_some_and(|it| world.census.borrow()[it].lane.is_some());
        let lane = match caller {
            Caller::Into(lane) => Some(lane.clone()),
            Caller::Inside if !is_limited && one_in(6) => random_lane(),
            _ => None,
        };
        let may_rank = world.plan.uses_ranks && !matches!(caller, Caller::Anywhere);
        let rank = (may_rank && one_in(4)).then(ranks::random);
        Self {
            spawner,
            lane,
            rank,
        }
    }

    /// There is none if a plain spawn will do.
    pub fn builder(&self) -> Option<task::Builder> {
        let mut builder = one_in(5).then(random_builder);
        if let Some(known) = &self.lane {
            builder = Some(builder.unwrap_or_default().lane(&known.lane));
        }
        if let Some(rank) = self.rank {
            builder = Some(builder.unwrap_or_default().rank(rank));
        }
        builder
    }

    pub fn note_spawn(&self, task: Serial, id: Id) {
        census::with(|census| {
            let parent = self.spawner.map(|spawner| &census[spawner]);
            let (limited, number) = match &self.lane {
                Some(known) => (known.limited, Some(known.number)),
                None => parent.map_or((None, None), |it| (it.lane, it.lane_number)),
            };
            let inherited = parent.map(Rank::inherited_from).unwrap_or_default();
            census.note_spawn(task, id, limited, self.spawner);
            census[task].lane_number = number;
            census[task].rank = self.rank.map_or(inherited, Rank::Known);
        });
    }
}

/// Whether the caller can count on the executor being current.
#[derive(Clone, Copy)]
pub enum Caller<'a> {
    Inside,
    /// It is inside, and has chosen the task's lane.
    Into(&'a KnownLane),
    Anywhere,
}

/// Starts a task that does random operations. `None` if the executor refuses it.
pub fn start_actor(caller: Caller) -> Option<Child> {
    start(caller, operations::act)
}

pub fn start<F>(caller: Caller, body: impl FnOnce(Actor) -> F) -> Option<Child>
where
    F: Future<Output = ()> + 'static,
{
    let (world, actor) = (world(), Actor::new());
    let (serial, body) = (actor.serial, Box::pin(body(actor)));
    let origin = Origin::random(caller);
    let spawn = match fastrand::u8(..100) {
        0 => spawn_sized::<20_000>,
        1..10 => spawn_sized::<1000>,
        10..30 => spawn_sized::<150>,
        _ => spawn_sized::<1>,
    };
    let handle = spawn(caller, &origin, serial, body)?;
    origin.note_spawn(serial, handle.id());
    match fastrand::u8(..8) {
        0 => world.abort_handles.put((serial, handle.abort_handle())),
        1 => world.tasks.put(handle.task()),
        _ => {}
    }
    let joinable = Joinable::new(serial);
    Some(Child {
        serial,
        handle,
        joinable,
    })
}

fn spawn_sized<const BYTES: usize>(
    caller: Caller,
    origin: &Origin,
    serial: Serial,
    body: Body,
) -> Option<JoinHandle<Output>> {
    let (world, future) = (world(), Subject::<BYTES>::new(serial, body));
    let spawned = match (caller, origin.builder()) {
        (Caller::Anywhere, _) => world.spawner.try_spawn(future),
        (Caller::Into(known), _) if origin.rank.is_none() => known.lane.try_spawn(future),
        (_, Some(builder)) => builder.try_spawn(future),
        _ if world.plan.max_tasks.is_some() => fred_executor::try_spawn(future),
        _ => Ok(fred_executor::spawn(future)),
    };
    spawned.map_err(drop_refused).ok()
}

fn drop_refused<F>(refusal: SpawnError<F>) {
    assert!(refusal.is_shutdown() || world().plan.max_tasks.is_some());
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(refusal))) {
        failures::note_panic(panic);
    }
}

fn random_builder() -> task::Builder {
    match one_in(2) {
        true => task::Builder::new().name("named"),
        false => task::Builder::new().priority(random_priority()),
    }
}

fn random_lane() -> Option<KnownLane> {
    let world = world();
    if !one_in(4) {
        return world.lanes.copy();
    }
    let lane = new_lane(one_in(3));
    if one_in(2) {
        world.lanes.put(lane.clone());
    }
    Some(lane)
}

pub fn new_lane(has_limit: bool) -> KnownLane {
    lane_with(policies::random(&world().plan), has_limit)
}

pub fn lane_with(policy: AnyPolicy, has_limit: bool) -> KnownLane {
    let (world, mut lane) = (world(), Lane::new(policy));
    let limit = has_limit.then(|| fastrand::usize(1..4));
    if let Some(limit) = limit {
        lane = lane.max_in_flight(limit);
    }
    let census = &mut *world.census.borrow_mut();
    KnownLane {
        lane,
        number: census.pauses.add_lane(),
        limited: limit.map(|limit| census.limits.add(limit)),
    }
}

pub fn random_priority() -> u8 {
    any_of([0, 127, 128, 129, 255])
}

/// Leaves a child where others may join, abort or detach it.
pub fn shelve(child: Option<Child>) {
    if let Some(child) = child {
        world().children.put(child);
    }
}
