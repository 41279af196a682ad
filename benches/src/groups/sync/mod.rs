//! The whole stack: fred-sync on fred-executor, beside every peer executor paired with every
//! library that has the primitive.

mod channels;
pub mod libraries;
mod locks;
mod signals;

use std::rc::Rc;

use self::channels::{Bursts, FanIn, PingPong, ReadyOneshots, RoundTrips, Stream};
use self::libraries::{FredSync, Intrusive, Library, LocalSync, TokioSync, Unsync};
use self::locks::{ContendedMutex, ContendedSemaphore, FreeMutex, FreeSemaphore};
use self::signals::{BarrierRounds, NotifyPingPong, ReadMostly, Subscribers, Watchers};
use crate::row::{Entry, Group, Row, Target, variant};
use crate::runtimes::{Fred, Runtime, peers};
use crate::workload::Scale;

const TWICE: Target = Target::Ratio(2.0);
const LEVEL: Target = Target::Ratio(1.0);
/// Half of this work is a switch of tasks, which a peer's main future gets for nothing.
const IN_TURNS: Target = Target::Ratio(1.3);

macro_rules! row {
    ($name:literal, $about:literal, $scale:expr, $target:expr, $workload:ident: $($peer:ty),+) => {
        Row::new($name, $about, Scale::new($scale.0, $scale.1))
            .ours(Entry::forms::<Fred, $workload<FredSync>>(), $target)
            $(.peers(variant(<$peer>::NAME, peers::<$workload<$peer>>())))+
    };
}

pub fn group() -> Group {
    let rows = vec![
        row!(
            "channel-ping-pong",
            "two tasks pass a number back and forth through two channels of capacity 1",
            (100, 2_000), IN_TURNS, PingPong: TokioSync, LocalSync, Unsync
        ),
        row!(
            "channel-fan-in",
            "`size` tasks each send `repeats` messages to one receiver, through a capacity of 16",
            (100, 4_000), TWICE, FanIn: TokioSync, LocalSync
        ),
        row!(
            "channel-stream",
            "one task streams numbers to another through a capacity of `size`",
            (64, 20_000), TWICE, Stream: TokioSync, LocalSync, Unsync
        ),
        row!(
            "oneshot-round-trip",
            "a task sends a request through a channel, and awaits the reply on a new oneshot",
            (100, 2_000), IN_TURNS, RoundTrips: TokioSync, LocalSync, Unsync
        ),
        row!(
            "mutex-contended",
            "`size` tasks each take a fair mutex `repeats` times, and yield while they hold it",
            (100, 3_000), TWICE, ContendedMutex: TokioSync, Intrusive<true>
        ),
        row!(
            "semaphore-contended",
            "`size` tasks each take one of 4 permits `repeats` times, and yield while they hold it",
            (100, 3_000), TWICE, ContendedSemaphore: TokioSync, LocalSync, Unsync
        ),
        row!(
            "channel-unbounded",
            "a task sends `size` messages to an unbounded channel, and then receives them",
            (1_000, 1_500), LEVEL, Bursts: TokioSync, LocalSync, Unsync
        ),
        row!(
            "oneshot-ready",
            "a task makes a oneshot, sends on it and receives from it",
            (100, 10_000), LEVEL, ReadyOneshots: TokioSync, LocalSync, Unsync
        ),
        row!(
            "mutex-free",
            "a task takes a mutex that nobody else wants",
            (100, 20_000), LEVEL, FreeMutex: TokioSync, Intrusive<true>, Intrusive<false>
        ),
        row!(
            "semaphore-free",
            "a task takes a permit that nobody else wants",
            (100, 20_000), LEVEL, FreeSemaphore: TokioSync, LocalSync, Unsync
        ),
        row!(
            "rwlock-read-mostly",
            "`size` tasks write once in ten turns, and otherwise yield while they read",
            (100, 2_000), LEVEL, ReadMostly: TokioSync
        ),
        row!(
            "notify-ping-pong",
            "two tasks notify each other in turn",
            (100, 1_000), LEVEL, NotifyPingPong: TokioSync
        ),
        row!(
            "barrier-rounds",
            "`size` tasks meet at a barrier `repeats` times",
            (100, 2_000), LEVEL, BarrierRounds: TokioSync
        ),
        row!(
            "watch-fan-out",
            "`size` tasks each see `repeats` changes of a watched value",
            (100, 2_000), LEVEL, Watchers: TokioSync
        ),
        row!(
            "broadcast-fan-out",
            "`size` tasks each receive `repeats` broadcast messages",
            (100, 2_000), LEVEL, Subscribers: TokioSync
        ),
    ];
    Group {
        name: "sync",
        rows,
        summaries: Vec::new(),
    }
}

/// Runs `work` as each of `tasks` tasks, and joins them.
async fn on_tasks<R: Runtime, S, F>(tasks: u64, shared: &Rc<S>, work: impl Fn(Rc<S>) -> F)
where
    F: Future<Output = ()> + 'static,
{
    let spawn = |_| R::spawn(work(Rc::clone(shared)));
    for task in (0..tasks).map(spawn).collect::<Vec<_>>() {
        task.await;
    }
}
