//! Operations on a whole lane.

use fred_executor::policy::Adaptive;
use fred_executor::set_policy;

use super::Actor;
use super::pauses::pause;
use crate::pausing::Pause;
use crate::spawning::{Caller, lane_with, new_lane, shelve, start, start_actor};
use crate::world::{one_in, world};
use crate::{ledger, meddling};

/// Only a later pause can hold up the task that ends this one, so pauses form no cycle.
pub async fn pause_a_lane(actor: Actor) {
    let world = world();
    let lane = world.lanes.copy().filter(|_| !one_in(4));
    let lane = lane.unwrap_or_else(|| new_lane(one_in(3)));
    if world.census.borrow()[actor.serial].lane_number == Some(lane.number) {
        return;
    }
    let _pause = Pause::new(lane.clone());
    if !actor.is_in_limited_lane() && one_in(2) {
        shelve(start_actor(Caller::Into(&lane)));
    }
    for _ in 0..fastrand::u8(..4) {
        meddling::meddle();
        pause(actor).await;
    }
}

/// Makes more tasks ready than `Adaptive` runs first in, first out, where others may meddle with them.
pub async fn overflow_adaptive(actor: Actor) {
    // It takes as long as many other operations.
    if !one_in(40) || actor.is_in_limited_lane() || world().plan.max_tasks.is_some() {
        return;
    }
    ledger::count(|tally| tally.overflows += 1);
    let is_in_a_lane = world().census.borrow()[actor.serial].lane_number.is_some();
    let lane = (is_in_a_lane || one_in(2)).then(|| lane_with(Adaptive.into(), one_in(4)));
    match &lane {
        Some(lane) => world().lanes.put(lane.clone()),
        None => set_policy(Adaptive),
    }
    let caller = lane.as_ref().map_or(Caller::Inside, Caller::Into);
    let start_one = |_| match one_in(10) {
        true => start_actor(caller),
        false => start(caller, pause),
    };
    let crowd = Vec::from_iter((0..fastrand::u16(320..400)).filter_map(start_one));
    for child in crowd {
        match fastrand::u8(..20) {
            0 => child.abort(),
            1 => shelve(Some(child)),
            _ => child.join().await,
        }
    }
}
