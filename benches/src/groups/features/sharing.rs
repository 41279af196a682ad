//! Crowds that wait: for a lock, a message, a token, a value or a time limit.

use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use super::{Feature, LEVEL, Round, Rounds, spawn_and_sum, sum_of};
use crate::groups::sync::libraries::{FredSync, Intrusive, Library, Locks, TokioSync};
use crate::groups::timers::clocked::Clocked;
use crate::row::{Entry, variant};
use crate::runtimes::{Compio, Fred, Monoio, Runtime, Tokio, peers};
use crate::workload::{Arrivals, Workload};

pub fn features() -> Vec<Feature> {
    vec![
        Feature::new::<Rounds<Queueing<FredSync>>>(
            "mutex-queue",
            "tasks queue for one mutex, and each yields while it holds it",
            LEVEL,
        )
        .peers(queueing::<TokioSync>())
        .peers(queueing::<Intrusive<true>>()),
        Feature::new::<Rounds<OurMpmc>>(
            "mpmc",
            "tasks each wait for one message of a shared channel; the peers use async-channel",
            LEVEL,
        )
        .peers(peers::<Rounds<AsyncChannel>>()),
        Feature::new::<Rounds<OurTokens>>(
            "cancellation",
            "tasks wait on child tokens, whose parent is cancelled; the peers use tokio-util",
            LEVEL,
        )
        .peers(peers::<Rounds<TokioTokens>>()),
        Feature::of(
            "timeout",
            "tasks yield inside a `timeout` that does not fire",
            vec![timed::<Fred, InTime>()],
            LEVEL,
        )
        .peers([timed::<Tokio, InTime>(), timed::<Monoio, InTime>()]),
        Feature::of(
            "send-timeout",
            "tasks each send one message to a full channel, within a limit that is not reached",
            vec![timed::<Fred, SendingInTime>()],
            LEVEL,
        )
        .peers([timed::<Tokio, SendingInTime>()]),
        Feature::new::<Rounds<OurSetOnce>>(
            "set-once",
            "tasks wait for one value to be set; the peers use tokio's `SetOnce`",
            LEVEL,
        )
        .peers(Entry::forms::<Compio, Rounds<TokioSetOnce>>())
        .peers(Entry::forms::<Monoio, Rounds<TokioSetOnce>>()),
    ]
}

fn queueing<L: Locks>() -> Vec<Entry> {
    variant(<L as Library>::NAME, peers::<Rounds<Queueing<L>>>())
}

struct Queueing<L>(PhantomData<L>);

impl<R: Runtime, L: Locks> Round<R> for Queueing<L> {
    fn run(size: u64) -> impl Future<Output = u64> {
        let mutex = Rc::new(L::mutex());
        spawn_and_sum(size, move |_| {
            let mutex = Rc::clone(&mutex);
            R::spawn(async move {
                let mut next = L::lock(&mutex).await;
                let index = *next;
                R::cheapest_yield().await;
                *next = index + 1;
                index
            })
        })
    }
}

/// Spawns a task for each index, and returns once each has been polled.
async fn start_all<R: Runtime, F>(size: u64, task: impl Fn(u64) -> F) -> Vec<R::Handle<u64>>
where
    F: Future<Output = u64> + 'static,
{
    let handles = (0..size).map(|index| R::spawn(task(index))).collect();
    // Every contestant runs these in the order of their spawns.
    let last = Rc::new(Arrivals::default());
    let started = Rc::clone(&last);
    R::spawn_detached(async move { last.arrive() });
    started.reach(1).await;
    handles
}

macro_rules! mpmc {
    ($round:ident, $channel:expr) => {
        struct $round;

        impl<R: Runtime> Round<R> for $round {
            async fn run(size: u64) -> u64 {
                let (sender, receiver) = $channel;
                let handles = start_all::<R, _>(size, |_| {
                    let receiver = receiver.clone();
                    async move { receiver.recv().await.into_iter().sum() }
                });
                let handles = handles.await;
                for index in 0..size {
                    _ = sender.send(index).await;
                }
                sum_of(handles).await
            }
        }
    };
}

mpmc!(OurMpmc, fred_sync::mpmc::channel::<u64>(64));
mpmc!(AsyncChannel, async_channel::bounded::<u64>(64));

macro_rules! tokens {
    ($round:ident, $token:ty) => {
        struct $round;

        impl<R: Runtime> Round<R> for $round {
            async fn run(size: u64) -> u64 {
                let parent = <$token>::new();
                let handles = start_all::<R, _>(size, |index| {
                    let token = parent.child_token();
                    async move {
                        token.cancelled().await;
                        index
                    }
                });
                let handles = handles.await;
                parent.cancel();
                sum_of(handles).await
            }
        }
    };
}

tokens!(OurTokens, fred_sync::CancellationToken);
tokens!(TokioTokens, tokio_util::sync::CancellationToken);

macro_rules! set_once {
    ($round:ident, $cell:ty) => {
        struct $round;

        impl<R: Runtime> Round<R> for $round {
            async fn run(size: u64) -> u64 {
                let factor = Rc::new(<$cell>::new());
                let handles = start_all::<R, _>(size, |index| {
                    let factor = Rc::clone(&factor);
                    async move { index * factor.wait().await }
                });
                let handles = handles.await;
                factor.set(1).expect("it is set once");
                sum_of(handles).await
            }
        }
    };
}

set_once!(OurSetOnce, fred_sync::SetOnce<u64>);
set_once!(TokioSetOnce, tokio::sync::SetOnce<u64>);

fn timed<R: Clocked, K: Round<R>>() -> Entry {
    Entry::new(R::NAME, "root", |scale| {
        R::block_on_timed(<Rounds<K> as Workload<R>>::main(scale))
    })
}

struct InTime;

impl<R: Clocked> Round<R> for InTime {
    fn run(size: u64) -> impl Future<Output = u64> {
        spawn_and_sum(size, |index| {
            R::spawn(async move {
                let limited = R::timeout(Duration::from_secs(60), R::cheapest_yield());
                limited.await.map_or(0, |()| index)
            })
        })
    }
}

struct SendingInTime;

macro_rules! sending_in_time {
    ($($runtime:ty: $channel:path;)+) => {$(
        impl Round<$runtime> for SendingInTime {
            async fn run(size: u64) -> u64 {
                let (sender, mut receiver) = $channel(1);
                for index in 0..size {
                    let sender = sender.clone();
                    <$runtime>::spawn_detached(async move {
                        _ = sender.send_timeout(index, Duration::from_secs(60)).await;
                    });
                }
                drop(sender);
                let mut sum = 0;
                while let Some(index) = receiver.recv().await {
                    sum += index;
                }
                sum
            }
        }
    )+};
}

sending_in_time! {
    Fred: fred_sync::mpsc::channel;
    Tokio: tokio::sync::mpsc::channel;
}
