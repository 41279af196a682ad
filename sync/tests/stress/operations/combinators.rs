//! Operations around other operations, which cancel them or change their wakers.

use std::pin::pin;

use fred_executor::interrupt::{self, Signal};
use fred_executor::time::timeout;
use futures::future::{join, select};
use futures::stream::{FuturesUnordered, StreamExt};

use super::pauses::pause;
use super::{Actor, any, random_delay};
use crate::census::{Activity, Doing};
use crate::world::one_in;

pub async fn with_timeout(actor: Actor) {
    _ = timeout(random_delay(), any(actor)).await;
}

pub async fn give_up(actor: Actor) {
    select(pin!(any(actor)), pin!(pause(actor))).await;
}

/// The arm that loses goes unpolled for a while, with whatever it holds or is granted meanwhile.
pub async fn keep_lost_arm(actor: Actor) {
    let (one, other) = (pin!(any(actor)), pin!(any(actor)));
    let ((), lost) = select(one, other).await.factor_first();
    let keeping = Doing::new(actor.serial, Activity::KeepingLostArm);
    for _ in 0..fastrand::u8(1..4) {
        pause(actor).await;
    }
    drop(keeping);
    if one_in(2) {
        lost.await;
    }
}

pub async fn side_by_side(actor: Actor) {
    join(any(actor), any(actor)).await;
}

/// An operation may begin under the task's own waker and go on under a foreign one.
pub async fn with_foreign_wakers(actor: Actor) {
    let mut first = Box::pin(any(actor));
    if one_in(2) && futures::poll!(&mut first).is_ready() {
        return;
    }
    let both = FuturesUnordered::from_iter([first, Box::pin(any(actor))]);
    both.collect::<()>().await;
}

pub async fn masked(actor: Actor) {
    let _mask = interrupt::mask(Signal::ALL.into_iter().filter(|_| one_in(2)));
    any(actor).await;
}
