//! Interrupt handlers that meddle, stop the run and fail tasks.

use fred_executor::interrupt::{self, Action, Signal};

use crate::ledger::Tracked;
use crate::meddling::meddle_if_allowed;
use crate::world::{any_of, one_in, world};

/// Without this handler, each failure that goes unread would be printed.
pub fn handle_errors() {
    let tracked = Tracked::new("a handler");
    interrupt::set_handler(Signal::Error, move |interrupt| {
        let _owned = &tracked;
        meddle_if_allowed();
        match interrupt.error().unwrap().is_panic() && one_in(4) {
            true => Action::Stop,
            false => Action::Resume,
        }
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
        _ => interrupt::set_handler(signal, move |_| {
            let _owned = &tracked;
            answer()
        }),
    }
}

fn answer() -> Action {
    if !meddle_if_allowed() {
        return Action::Resume;
    }
    match fastrand::u8(..10) {
        0 => Action::Stop,
        1 | 2 if world().plan.fails_tasks => Action::fail("planned"),
        _ => Action::Resume,
    }
}
