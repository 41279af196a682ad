//! Starting a task in a random way.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};

use fred_executor::{JoinHandle, Lane, SpawnError, task, try_current};
use futures::FutureExt;

use crate::census::{self, Joinable};
use crate::ledger::Serial;
use crate::limits::LimitedLane;
use crate::operations::{self, Actor};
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

/// A lane, and its number in the census if it has a limit.
pub type KnownLane = (Lane, Option<LimitedLane>);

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
    let spawner = subject::owner().or_else(|| world.census.borrow().serial_of(try_current()?.id()));
    let inherited = spawner.and_then(|spawner| world.census.borrow()[spawner].lane);
    // A task in flight that waited for one in another lane could fill its own lane for good.
    let may_choose_lane = matches!(caller, Caller::Inside) && inherited.is_none();
    let chosen = (may_choose_lane && one_in(6)).then(random_lane).flatten();
    let caller = chosen.as_ref().map_or(caller, Caller::Into);
    let handle = match fastrand::u8(..100) {
        0 => spawn_sized::<20_000>(caller, serial, body),
        1..10 => spawn_sized::<1000>(caller, serial, body),
        10..30 => spawn_sized::<150>(caller, serial, body),
        _ => spawn_sized::<1>(caller, serial, body),
    }?;
    let lane = match caller {
        Caller::Into(&(_, lane)) => lane,
        _ => inherited,
    };
    census::with(|census| census.note_spawn(serial, handle.id(), lane, spawner));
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
    serial: Serial,
    body: Body,
) -> Option<JoinHandle<Output>> {
    let (world, future) = (world(), Subject::<BYTES>::new(serial, body));
    let spawned = match caller {
        Caller::Anywhere => world.spawner.try_spawn(future),
        Caller::Into((lane, _)) => lane.try_spawn(future),
        Caller::Inside if one_in(5) => random_builder().try_spawn(future),
        Caller::Inside if world.plan.max_tasks.is_some() => fred_executor::try_spawn(future),
        Caller::Inside => Ok(fred_executor::spawn(future)),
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
    let lane = Lane::new(policies::random(&world().plan));
    if !has_limit {
        return (lane, None);
    }
    let limit = fastrand::usize(1..4);
    let number = census::with(|census| census.limits.add(limit));
    (lane.max_in_flight(limit), number)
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
