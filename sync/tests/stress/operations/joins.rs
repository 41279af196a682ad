//! Spawning tasks, and collecting their results.

use std::collections::BTreeMap;
use std::future::poll_fn;

use fred_executor::task::JoinSet;
use futures::stream::{FuturesUnordered, StreamExt};

use super::Actor;
use super::pauses::pause;
use crate::spawning::{Caller, Child, new_lane, shelve, start, start_actor};
use crate::world::{one_in, world};
use crate::{census, subject};

fn start_a_few() -> Vec<Child> {
    (0..fastrand::u8(1..4))
        .filter_map(|_| start_actor(Caller::Inside))
        .collect()
}

pub async fn spawn_and_shelve(_: Actor) {
    shelve(start_actor(Caller::Inside));
}

pub async fn spawn_and_join(_: Actor) {
    for child in start_a_few() {
        child.join().await;
    }
}

pub async fn spawn_and_abort(actor: Actor) {
    for child in start_a_few() {
        if one_in(2) {
            pause(actor).await;
            child.abort();
            child.join().await;
        } else {
            child.serial.note(|task| task.may_be_cancelled = true);
            let _aborts = child.handle.abort_on_drop();
            pause(actor).await;
        }
    }
}

/// It may put the handle back after one poll, so that a second task takes over the wait.
pub async fn join_a_stranger(actor: Actor) {
    let Some(mut child) = world().children.take() else {
        return;
    };
    if child.serial > actor.serial && !actor.is_in_limited_lane() && one_in(2) {
        return child.join().await;
    }
    if futures::poll!(poll_fn(|cx| child.poll_join(cx))).is_pending() {
        world().children.put(child);
    }
}

pub async fn use_a_set(actor: Actor) {
    let (mut set, mut serials) = (JoinSet::new(), BTreeMap::new());
    for child in start_a_few() {
        if one_in(4) {
            pause(actor).await;
        }
        child.serial.note(|task| task.may_be_cancelled = true);
        census::with(|census| {
            let entry = &mut census[child.serial];
            (entry.joiner, entry.is_in_set) = (Some(actor.serial), true);
        });
        let id = set.insert(child.handle).id();
        serials.insert(id, (child.serial, child.joinable));
    }
    loop {
        match fastrand::u8(..20) {
            0 => return,
            1 => return set.shutdown().await,
            2 => return set.detach_all(),
            3 => {
                set.abort_all();
                serials.values().for_each(|task| task.0.note_local_abort());
            }
            _ => {}
        }
        let (id, result) = match set.join_next_with_id().await {
            Some(Ok((id, output))) => (id, Ok(output)),
            Some(Err(error)) => (error.id(), Err(error)),
            None => return assert!(serials.is_empty(), "a set lost a result"),
        };
        let (serial, _) = serials.remove(&id).expect("a result comes once");
        subject::check(serial, result);
    }
}

/// Starts more tasks than a lane has room for, and joins some or all through foreign wakers.
pub async fn fill_a_lane(actor: Actor) {
    let lane = (!actor.is_in_limited_lane()).then(|| new_lane(true));
    let caller = lane.as_ref().map_or(Caller::Inside, Caller::Into);
    let children = (0..fastrand::u8(2..8)).filter_map(|_| start_actor(caller));
    let joins: FuturesUnordered<_> = children.map(Child::join).collect();
    joins.take(fastrand::usize(1..12)).collect::<()>().await;
}

/// Enough stale entries at once to have a ready queue purged.
pub async fn abort_a_crowd(_: Actor) {
    if !one_in(300) {
        return;
    }
    let crowd: Vec<_> = (0..1500)
        .take_while(|_| world().spend())
        .filter_map(|_| start(Caller::Inside, pause))
        .collect();
    crowd.iter().filter(|_| !one_in(20)).for_each(Child::abort);
    for child in crowd {
        child.join().await;
    }
}
