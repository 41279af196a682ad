//! Starting a task in a random way.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fred_executor::{JoinHandle, Lane, SpawnError, task};

use crate::ledger::Serial;
use crate::operations::{self, Actor};
use crate::policies;
use crate::subject::{self, Body, Output, Subject};
use crate::world::{any_of, one_in, world};

pub struct Child {
    pub serial: Serial,
    pub handle: JoinHandle<Output>,
}

impl Child {
    pub async fn join(self) {
        subject::check(self.serial, self.handle.await);
    }

    pub fn abort(&self) {
        self.serial.note_local_abort();
        self.handle.abort();
    }
}

/// Whether the caller can count on the executor being current.
#[derive(Clone, Copy)]
pub enum Caller {
    Inside,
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
    let actor = Actor::new();
    let (serial, body) = (actor.serial, Box::pin(body(actor)));
    let handle = match fastrand::u8(..100) {
        0 => spawn_sized::<20_000>(caller, serial, body),
        1..10 => spawn_sized::<1000>(caller, serial, body),
        10..30 => spawn_sized::<150>(caller, serial, body),
        _ => spawn_sized::<1>(caller, serial, body),
    }?;
    let world = world();
    match fastrand::u8(..8) {
        0 => world.abort_handles.put((serial, handle.abort_handle())),
        1 => world.tasks.put(handle.task()),
        _ => {}
    }
    Some(Child { serial, handle })
}

fn spawn_sized<const BYTES: usize>(
    caller: Caller,
    serial: Serial,
    body: Body,
) -> Option<JoinHandle<Output>> {
    let (world, future) = (world(), Subject::<BYTES>::new(serial, body));
    let spawned = match caller {
        Caller::Anywhere => world.spawner.try_spawn(future),
        Caller::Inside if one_in(3) => random_builder().try_spawn(future),
        Caller::Inside if world.plan.max_tasks.is_some() => fred_executor::try_spawn(future),
        Caller::Inside => Ok(fred_executor::spawn(future)),
    };
    spawned.map_err(drop_refused).ok()
}

fn drop_refused<F>(refusal: SpawnError<F>) {
    assert!(refusal.is_shutdown() || world().plan.max_tasks.is_some());
    catch_unwind(AssertUnwindSafe(|| drop(refusal))).unwrap_or_else(subject::assert_planned);
}

fn random_builder() -> task::Builder {
    let (world, builder) = (world(), task::Builder::new());
    match fastrand::u8(..8) {
        0 | 1 => builder.name("named"),
        2 | 3 => builder.priority(random_priority()),
        4 => {
            let mut lane = Lane::new(policies::random(&world.plan));
            if one_in(3) {
                lane = lane.max_in_flight(fastrand::usize(1..4));
            }
            if one_in(2) {
                world.lanes.put(lane.clone());
            }
            builder.lane(&lane)
        }
        _ => match world.lanes.copy() {
            Some(lane) => builder.lane(&lane),
            None => builder,
        },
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
