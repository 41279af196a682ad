//! Operations on the executor and on the task itself.

use std::future::poll_fn;
use std::task::Poll;

use fred_executor::interrupt::{self, Alarm, Signal};
use fred_executor::{Executor, current, exit, set_policy, stop, yield_now};

use super::{Actor, random_delay};
use crate::failures::{self, Cause};
use crate::ledger::Tracked;
use crate::subject::{self, Output};
use crate::world::{any_of, one_in, world};
use crate::{dumps, handlers, meddling, policies};

pub async fn meddle(_: Actor) {
    meddling::meddle();
}

pub async fn shelve_self(_: Actor) {
    match one_in(2) {
        true => world().tasks.put(current()),
        false => {
            let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
            world().wakers.put(waker);
        }
    }
}

pub async fn swap_policy(_: Actor) {
    set_policy(policies::random(&world().plan));
}

/// Not the type of any task's result.
struct Misfit {
    _tracked: Tracked,
}

pub async fn end_early(actor: Actor) {
    match fastrand::u8(..10) {
        0 => stop(),
        1 | 2 if world().plan.fails_tasks => {
            actor.serial.note(|task| task.may_end_early = true);
            let by_main_task = actor.is_main;
            interrupt::fail(failures::plan(Cause::Raised { by_main_task })).await
        }
        3 if actor.may_exit => {
            actor.serial.note(|task| task.may_end_early = true);
            let _tracked = Tracked::new("a misfit");
            exit(Misfit { _tracked }).await
        }
        4..7 if actor.may_exit => exit(Output::new(actor.serial)).await,
        _ => subject::throw(actor.serial),
    }
}

pub async fn interrupt(_: Actor) {
    match fastrand::u8(..4) {
        0 => handlers::replace_one(),
        1 => interrupt::set_alarm(any_of([Alarm::Off, Alarm::After(random_delay())])),
        _ if one_in(10) => interrupt::raise(Signal::Break),
        _ => interrupt::raise(any_of([Signal::Alarm, Signal::Poll, Signal::User])),
    }
}

pub async fn check_dump(actor: Actor) {
    if dumps::is_affordable() {
        dumps::check(&fred_executor::dump(), Some(actor.serial));
    }
}

/// What it does to the outer executor arrives while that is in the middle of a poll.
pub async fn run_inner_executor(_: Actor) {
    Executor::builder().capacity(0).build().block_on(async {
        meddling::meddle();
        yield_now().await;
        meddling::meddle();
    });
}
