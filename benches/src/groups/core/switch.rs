//! Switching between tasks. An operation is one yield, or one wake and the poll that follows.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use crate::row::{Entry, Row, Target, variant};
use crate::runtimes::{Fred, Monoio, Runtime, Setup, Tokio, peers, self_wake};
use crate::workload::{Arrivals, Fault, Outcome, Scale, Work, Workload, sum_below};

const TARGET: Target = Target::Ratio(2.0);

pub const HUNDRED_YIELDERS: Scale = Scale::new(100, 10_000);

pub fn rows<S: Setup>() -> Vec<Row> {
    let yielders = |name, scale| {
        Row::new(name, "`size` tasks each yield `repeats` times", scale)
            .ours(Entry::forms::<Fred<S>, Yielders>(), TARGET)
            .peers(yielding_peers())
    };
    let ring = "a token goes `repeats` times round `size` tasks, through cloned wakers";
    vec![
        yielders("yield-100", HUNDRED_YIELDERS),
        yielders("yield-100k", Scale::new(100_000, 20)),
        Row::new("wake-ring", ring, Scale::new(100, 5_000))
            .ours(Entry::forms::<Fred<S>, TokenRing>(), TARGET)
            .peers(peers::<TokenRing>()),
    ]
}

/// Every peer with its own yield, and with a plain self-wake where that is something else.
pub fn yielding_peers() -> Vec<Entry> {
    let self_waking = [
        Entry::forms::<Monoio, Yielders<true>>(),
        Entry::forms::<Tokio, Yielders<true>>(),
    ];
    [
        peers::<Yielders>(),
        variant("self-wake", self_waking.concat()),
    ]
    .concat()
}

pub struct Yielders<const SELF_WAKE: bool = false>;

#[derive(Default)]
struct Turns {
    last_to_run: Cell<u64>,
    /// Yields that came back with no other task run in between.
    kept: Cell<u64>,
    total: Cell<u64>,
    finished: Arrivals,
}

impl<R: Runtime, const SELF_WAKE: bool> Workload<R> for Yielders<SELF_WAKE> {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let turns = Rc::new(Turns::default());
        for id in 0..scale.size {
            if SELF_WAKE {
                R::spawn_detached(take_turns(turns.clone(), id, scale.repeats, self_wake));
            } else {
                R::spawn_detached(take_turns(turns.clone(), id, scale.repeats, R::yield_now));
            }
        }
        turns.finished.reach(scale.size).await;
        // Some slack, since the last task to finish may have nobody to switch to.
        if turns.kept.get() > scale.total() / 10 {
            return Err(Fault::DidNotSwitch);
        }
        Work::checked(scale.total(), turns.total.get(), scale.total())
    }
}

/// Not an `async fn`, whose future would hold its arguments twice.
#[expect(clippy::manual_async_fn)]
fn take_turns<Y: Future<Output = ()>>(
    turns: Rc<Turns>,
    id: u64,
    yields: u64,
    yield_now: impl Fn() -> Y,
) -> impl Future<Output = ()> {
    async move {
        let mut taken = 0;
        while taken < yields {
            turns.last_to_run.set(id);
            yield_now().await;
            if turns.last_to_run.get() == id {
                turns.kept.update(|kept| kept + 1);
            }
            taken += 1;
        }
        turns.last_to_run.set(id);
        turns.total.update(|total| total + taken);
        turns.finished.arrive();
    }
}

struct TokenRing;

struct Ring {
    holder: Cell<usize>,
    /// The sum of the seats that the token has visited.
    visited: Cell<u64>,
    wakers: Vec<Cell<Option<Waker>>>,
    finished: Arrivals,
}

impl<R: Runtime> Workload<R> for TokenRing {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let ring = Rc::new(Ring {
            holder: Cell::new(0),
            visited: Cell::new(0),
            wakers: (0..scale.size).map(|_| Cell::new(None)).collect(),
            finished: Arrivals::default(),
        });
        // Backwards, so that no first poll finds the token already passed to it.
        for seat in (0..ring.wakers.len()).rev() {
            R::spawn_detached(pass_token(ring.clone(), seat, scale.repeats));
        }
        ring.finished.reach(scale.size).await;
        let expected = scale.repeats * sum_below(scale.size);
        Work::checked(scale.total(), ring.visited.get(), expected)
    }
}

async fn pass_token(ring: Rc<Ring>, seat: usize, laps: u64) {
    let next = (seat + 1) % ring.wakers.len();
    for _ in 0..laps {
        poll_fn(|cx| {
            if ring.holder.get() == seat {
                return Poll::Ready(());
            }
            ring.wakers[seat].set(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await;
        ring.visited.update(|visited| visited + seat as u64);
        ring.holder.set(next);
        if let Some(waker) = ring.wakers[next].take() {
            waker.wake();
        }
    }
    ring.finished.arrive();
}
