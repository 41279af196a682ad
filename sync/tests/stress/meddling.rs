//! Calls that are allowed anywhere: in tasks, destructors, policies, handlers and the host.

use fred_executor::try_current;

use crate::spawning::{self, Caller};
use crate::world::{one_in, try_world, world};
use crate::{dumps, pausing, policies, ranks};

pub fn meddle() {
    let world = world();
    match fastrand::u8(..11) {
        0 => spawning::shelve(spawning::start_actor(Caller::Anywhere)),
        1 => _ = world.wakers.copy().map(|waker| waker.wake()),
        2 => _ = world.wakers.take().inspect(|waker| waker.wake_by_ref()),
        3 => drop(world.children.take()),
        4 => {
            if let Some(child) = world.children.take() {
                child.abort();
                world.children.put(child);
            }
        }
        5 => {
            if let Some((serial, handle)) = world.abort_handles.take() {
                assert!(!handle.is_finished() || serial.record().is_dropped);
                serial.note_local_abort();
                handle.abort();
            }
        }
        6 => {
            if let Some(task) = world.tasks.copy() {
                task.set_priority(spawning::random_priority());
            }
        }
        7 => _ = world.tasks.copy().inspect(ranks::change),
        8 => _ = world.lanes.copy().map(pausing::leave_to_host),
        9 => drop(world.pauses.take()),
        _ => {
            if let Some(lane) = world.lanes.take().filter(|_| !one_in(4)) {
                lane.lane.set_policy(policies::random(&world.plan));
                world.lanes.put(lane);
            }
        }
    }
}

/// Meddles, if this is the executor's thread and the round has an operation left.
pub fn meddle_if_allowed() -> bool {
    let is_allowed = try_world().is_some_and(|world| world.spend());
    if is_allowed {
        meddle();
    }
    is_allowed
}

/// Meddles now and then, and says whether the destructor should also panic.
pub fn in_destructor() -> bool {
    let is_wild = try_world().is_some_and(|world| world.plan.has_wild_destructors);
    // A dump reads every task, and so also the one that is half dropped.
    if is_wild && one_in(300) && try_current().is_some() && dumps::is_affordable() {
        fred_executor::dump();
    }
    is_wild && one_in(5) && meddle_if_allowed() && one_in(4)
}
