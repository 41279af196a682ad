//! Spawning tasks, and collecting their results.

use std::collections::BTreeMap;

use fred_executor::task::JoinSet;

use super::Actor;
use super::pauses::pause;
use crate::spawning::{Caller, Child, shelve, start, start_actor};
use crate::subject;
use crate::world::{one_in, world};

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
    if child.serial > actor.serial && one_in(2) {
        return child.join().await;
    }
    match futures::poll!(&mut child.handle) {
        std::task::Poll::Ready(result) => subject::check(child.serial, result),
        std::task::Poll::Pending => world().children.put(child),
    }
}

pub async fn use_a_set(actor: Actor) {
    let (mut set, mut serials) = (JoinSet::new(), BTreeMap::new());
    for child in start_a_few() {
        if one_in(4) {
            pause(actor).await;
        }
        child.serial.note(|task| task.may_be_cancelled = true);
        serials.insert(set.insert(child.handle).id(), child.serial);
    }
    loop {
        match fastrand::u8(..20) {
            0 => return,
            1 => return set.shutdown().await,
            2 => return set.detach_all(),
            3 => {
                set.abort_all();
                serials.values().for_each(|task| task.note_local_abort());
            }
            _ => {}
        }
        let (id, result) = match set.join_next_with_id().await {
            Some(Ok((id, output))) => (id, Ok(output)),
            Some(Err(error)) => (error.id(), Err(error)),
            None => return assert!(serials.is_empty(), "a set lost a result"),
        };
        subject::check(serials.remove(&id).expect("a result comes once"), result);
    }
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
