//! Several failures at once, some of them in one task.

use std::future::pending;

use fred_executor::interrupt::Interrupter;

use super::Actor;
use super::pauses::pause;
use crate::census::{Activity, Doing};
use crate::spawning::{Caller, Child, shelve, start};
use crate::subject;
use crate::world::{one_in, world};

pub async fn fail_together(actor: Actor) {
    // A panic takes as long as many other operations.
    if !one_in(4) {
        return;
    }
    let victims = (0..fastrand::u8(2..6)).filter_map(|_| start(Caller::Inside, wait_for_ever));
    let mut group = Group(victims.collect());
    pause(actor).await;
    group.0.iter().for_each(end);
    for child in std::mem::take(&mut group.0) {
        match fastrand::u8(..3) {
            0 => child.join().await,
            1 => shelve(Some(child)),
            _ => drop(child),
        }
    }
}

/// Aborts its tasks if the operation is cancelled, as they would never end.
struct Group(Vec<Child>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.iter().for_each(Child::abort);
    }
}

fn end(child: &Child) {
    if world().plan.fails_tasks && !one_in(3) {
        let task = child.handle.task();
        Interrupter::current().fail(&task, subject::plan_failure_of(&task));
    } else {
        child.abort();
    }
}

async fn wait_for_ever(actor: Actor) {
    if one_in(4) {
        subject::throw(actor.serial);
    }
    let _waiting = Doing::new(actor.serial, Activity::WaitingForEver);
    actor.serial.note(|task| task.panics_in_drop = !one_in(4));
    pending().await
}
