//! Stopping and moving the clock from inside a task.

use std::pin::pin;

use fred_executor::task::coop::unconstrained;
use fred_executor::time::{self, Clock, Instant, sleep};
use futures::FutureExt;

use super::{Actor, any, random_delay};
use crate::world::{one_in, world};

pub async fn move_clock(actor: Actor) {
    let is_real = world().plan.clock == Clock::Real && !world().clock_is_paused.get();
    let _paused = is_real.then(PausedClock::new);
    let (start, delay) = (Instant::now(), random_delay());
    let mut timer = pin!(sleep(delay));
    _ = futures::poll!(&mut timer);
    let mut advance = pin!(time::advance(delay));
    let has_yielded = futures::poll!(&mut advance).is_pending();
    assert_eq!(start.elapsed(), delay, "a clock moved by itself");
    let has_fired = unconstrained(timer).now_or_never().is_some();
    assert!(has_fired, "`advance` left a timer that is due");
    if has_yielded {
        advance.await;
    }
    if one_in(2) {
        any(actor).await;
    }
}

/// Keeps the real clock paused until it is dropped.
struct PausedClock;

impl PausedClock {
    fn new() -> Self {
        switch(time::pause, true);
        Self
    }
}

impl Drop for PausedClock {
    fn drop(&mut self) {
        switch(time::resume, false);
    }
}

fn switch(change: fn(), is_paused: bool) {
    let before = Instant::now();
    change();
    assert!(Instant::now() >= before, "the clock went back");
    world().clock_is_paused.set(is_paused);
}
