//! The hot paths. Each takes a number of operations, and returns how many it saw done.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use fred_executor::{Executor, run, spawn, yield_now};
use fred_sync::mpsc;

pub struct HotPath {
    pub name: &'static str,
    /// Instructions an operation: a tenth over the count with Rust 1.95.
    pub limit: u64,
    pub run: fn(u64) -> u64,
}

const fn path(name: &'static str, limit: u64, run: fn(u64) -> u64) -> HotPath {
    HotPath { name, limit, run }
}

pub const PATHS: &[HotPath] = &[
    path("spawn-join", 357, spawn_and_join),
    path("yield", 110, yields),
    path("wake", 170, wakes),
    path("channel-send", 130, sends),
    path("tick", 134, ticks),
];

fn spawn_and_join(tasks: u64) -> u64 {
    run(async move {
        let mut joined = 0;
        for _ in 0..tasks {
            joined += spawn(async { 1 }).await.expect("it returns");
        }
        joined
    })
}

async fn yield_often(times: u64) -> u64 {
    let mut yields = 0;
    while yields < times {
        yield_now().await;
        yields += 1;
    }
    yields
}

fn yields(yields: u64) -> u64 {
    run(async move { spawn(yield_often(yields)).await.expect("it returns") })
}

/// Two tasks wake each other through cloned wakers.
fn wakes(wakes: u64) -> u64 {
    let shared = Rc::new((Cell::new(0), Cell::new(None::<Waker>)));
    let player = || {
        let shared = Rc::clone(&shared);
        poll_fn(move |cx| {
            let (count, parked) = &*shared;
            if let Some(other) = parked.replace(Some(cx.waker().clone())) {
                other.wake();
            }
            if count.get() == wakes {
                return Poll::Ready(());
            }
            count.update(|count| count + 1);
            Poll::Pending
        })
    };
    run(async {
        spawn(player());
        spawn(player()).await.expect("it returns");
    });
    shared.0.get()
}

/// A message is sent and received.
fn sends(messages: u64) -> u64 {
    run(async move {
        let (sender, mut receiver) = mpsc::channel(64);
        spawn(async move {
            for _ in 0..messages {
                sender.send(1).await.expect("the receiver waits");
            }
        });
        let mut received = 0;
        while let Some(one) = receiver.recv().await {
            received += one;
        }
        received
    })
}

/// One of a hundred tasks is polled by a host's `tick`.
fn ticks(polls: u64) -> u64 {
    const TASKS: u64 = 100;
    let executor = Executor::new();
    for _ in 0..TASKS {
        executor.spawn(yield_often(u64::MAX));
    }
    for _ in 0..polls / TASKS {
        executor.tick().expect("no task fails");
    }
    executor.stats().polls
}
