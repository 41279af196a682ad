//! Pauses lanes, sees that each pause ends, and checks that a paused lane's tasks are not polled.

use crate::spawning::KnownLane;
use crate::world::world;
use crate::{census, ledger};

/// Numbers all the lanes that a round makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LaneNumber(usize);

#[derive(Default)]
pub struct Pauses(Vec<State>);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// A policy has paused it, which comes too late for the poll that the policy is choosing.
    PausedAfterPoll,
    Paused,
}

impl Pauses {
    pub fn add_lane(&mut self) -> LaneNumber {
        self.0.push(State::Running);
        LaneNumber(self.0.len() - 1)
    }

    pub fn is_paused(&self, lane: LaneNumber) -> bool {
        self.0[lane.0] != State::Running
    }

    pub fn check_poll(&mut self, lane: LaneNumber) {
        match self.0[lane.0] {
            State::Running => {}
            State::PausedAfterPoll => self.0[lane.0] = State::Paused,
            State::Paused => panic!("a task of a paused lane was polled"),
        }
    }
}

/// Resumes its lane when it is dropped, whoever else has paused that too.
pub struct Pause(Option<KnownLane>);

impl Pause {
    pub fn new(known: KnownLane) -> Self {
        ledger::count(|tally| tally.lane_pauses += 1);
        census::with(|census| {
            assert_eq!(
                known.lane.is_paused(),
                census.pauses.is_paused(known.number)
            );
            if !known.lane.is_paused() {
                census.pauses.0[known.number.0] = match ledger::is_choosing() {
                    true => State::PausedAfterPoll,
                    false => State::Paused,
                };
            }
            known.limited.inspect(|&it| census.limits.note_pause(it));
        });
        known.lane.pause();
        Self(Some(known))
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        if let Some(known) = &self.0 {
            census::with(|census| census.pauses.0[known.number.0] = State::Running);
            known.lane.resume();
        }
    }
}

/// Pauses a lane for a caller that cannot wait to resume it. A host that is blocked cannot either.
pub fn leave_to_host(lane: KnownLane) {
    let (world, pause) = (world(), Pause::new(lane));
    if !world.host_is_blocked.get() {
        world.pauses.put(pause);
    }
}

/// Makes a call that returns only once tasks have ended.
pub fn block<R>(call: impl FnOnce() -> R) -> R {
    let world = world();
    world.host_is_blocked.set(true);
    while world.pauses.take().is_some() {}
    let outcome = call();
    world.host_is_blocked.set(false);
    outcome
}

/// Drops the host's handles of paused lanes, and leaves those paused.
pub fn abandon_all() {
    while let Some(mut pause) = world().pauses.take() {
        pause.0 = None;
    }
}

/// Call it after a run that has not ended early.
pub fn check_aborts() {
    census::with(|census| {
        if census.pauses.0.contains(&State::Paused) {
            let mut paused = census.unfinished().filter(|&task| census.is_paused(task));
            let kept = paused.find(|task| task.record().must_not_run);
            assert_eq!(kept, None, "a pause kept an aborted task");
        }
    });
}
