//! Interrupt handlers that meddle, stop the run and fail tasks.

use fred_executor::interrupt::{self, Action, Interrupt, Signal};

use crate::failures::{self, Cause};
use crate::ledger::Tracked;
use crate::meddling::meddle_if_allowed;
use crate::subject;
use crate::world::{any_of, one_in, world};

pub fn handle_errors() {
    let tracked = Tracked::new("a handler");
    interrupt::set_handler(Signal::Error, move |interrupt| {
        let _owned = &tracked;
        meddle_if_allowed();
        if one_in(4) {
            return Action::Stop;
        }
        failures::note_report(&interrupt.error().unwrap().to_string());
        Action::Resume
    });
}

/// Break keeps its standard handler, as setting one would take the process's Ctrl-C.
pub fn replace_one() {
    let (signal, tracked) = (
        any_of([Signal::Alarm, Signal::Poll]),
        Tracked::new("a handler"),
    );
    match fastrand::u8(..5) {
        0 => interrupt::remove_handler(signal),
        1 => _ = interrupt::set_granularity(any_of([3, 20, 200])),
        2 => interrupt::set_user_handler(move |_| {
            let copy = tracked.clone();
            async move {
                meddle_if_allowed();
                fred_executor::yield_now().await;
                drop(copy);
            }
        }),
        _ => interrupt::set_handler(signal, move |interrupt| {
            let _owned = &tracked;
            answer(interrupt)
        }),
    }
}

fn answer(interrupt: &Interrupt) -> Action {
    if !meddle_if_allowed() {
        return Action::Resume;
    }
    match fastrand::u8(..10) {
        0 => Action::Stop,
        1 | 2 if world().plan.fails_tasks => Action::fail(match interrupt.task() {
            Some(task) => subject::plan_failure_of(task),
            None => failures::plan(Cause::Certain),
        }),
        _ => Action::Resume,
    }
}
