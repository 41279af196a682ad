//! What tasks do. Each operation ends by itself, whichever other tasks are aborted meanwhile.

mod channels;
mod clocks;
mod combinators;
mod control;
mod deadlocks;
mod failing;
mod joins;
mod lanes;
mod locks;
mod pauses;
mod threads;

pub use locks::{Locks, MUTEX, ONCE_CELL, RWLOCK, SEMAPHORE};
pub use pauses::random_delay;

use crate::ledger::Serial;
use crate::subject::{self, Body};
use crate::world::{any_of, one_in, world};

/// The task that does an operation.
#[derive(Clone, Copy)]
pub struct Actor {
    pub serial: Serial,
    is_main: bool,
    may_exit: bool,
}

impl Actor {
    pub fn new() -> Self {
        Self {
            serial: Serial::next(),
            is_main: false,
            may_exit: true,
        }
    }

    /// A scoped task may not call `exit`.
    pub fn scoped() -> Self {
        Self {
            may_exit: false,
            ..Self::new()
        }
    }

    pub fn main(may_exit: bool) -> Self {
        let serial = Serial::next();
        serial.note(|task| task.may_end_early = true);
        Self {
            serial,
            is_main: true,
            may_exit,
        }
    }

    /// In such a lane, a task may wait only for its own children and for tasks that have started.
    fn is_in_limited_lane(self) -> bool {
        world().census.borrow()[self.serial].lane.is_some()
    }
}

type Operation = fn(Actor) -> Body;

macro_rules! weighted {
    ($($weight:literal $operation:path,)*) => {
        &[$(($weight, |actor| Box::pin($operation(actor)))),*]
    };
}

const OPERATIONS: &[(usize, Operation)] = weighted![
    12 pauses::pause,
    8 joins::spawn_and_shelve,
    8 joins::spawn_and_join,
    3 joins::spawn_and_abort,
    4 joins::join_a_stranger,
    3 joins::use_a_set,
    1 joins::abort_a_crowd,
    2 joins::fill_a_lane,
    3 lanes::pause_a_lane,
    1 lanes::overflow_adaptive,
    1 clocks::move_clock,
    1 failing::fail_together,
    1 deadlocks::deadlock_inner_executor,
    4 locks::hold_mutex,
    4 locks::hold_rwlock,
    4 locks::hold_permits,
    1 locks::wait_on_condvar,
    1 locks::wait_for_notice,
    1 locks::race_to_initialise,
    2 channels::gather,
    2 channels::share_out,
    2 channels::ask,
    1 channels::broadcast,
    1 channels::watch,
    11 control::meddle,
    4 control::shelve_self,
    2 control::swap_policy,
    2 control::end_early,
    4 control::interrupt,
    1 control::check_dump,
    1 control::run_inner_executor,
    3 threads::wait_for_thread,
    5 threads::send_errand,
    4 combinators::with_timeout,
    4 combinators::give_up,
    3 combinators::side_by_side,
    3 combinators::keep_lost_arm,
    3 combinators::with_foreign_wakers,
    2 combinators::masked,
];

/// A round's operations. Each round leaves some out, so that the rest meet more often.
pub struct Menu(Vec<Operation>);

impl Menu {
    pub fn random() -> Self {
        let mut menu = vec![OPERATIONS[0].1];
        for &(weight, operation) in OPERATIONS {
            menu.extend(std::iter::repeat_n(
                operation,
                weight * any_of([0, 1, 1, 4]),
            ));
        }
        Self(menu)
    }
}

/// The body of a task that does random operations.
pub async fn act(actor: Actor) {
    let most = if one_in(20) { 60 } else { 8 };
    for _ in 0..fastrand::u8(..most) {
        any(actor).await;
    }
}

async fn any(actor: Actor) {
    if world().spend() {
        let operation = *fastrand::choice(&world().menu.0).unwrap();
        operation(actor).await;
        subject::assert_in_scope_of(actor.serial);
    }
}
