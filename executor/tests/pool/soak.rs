//! Many tasks with random priorities, wake-ups, aborts and panics. None may be lost.

use std::future::pending;
use std::sync::mpsc;
use std::thread;

use fastrand::Rng;
use fred_executor::pool::{self, JoinHandle, Pool, TaskBuilder};
use fred_executor::{OnPanic, exit, yield_now};
use futures::channel::oneshot;

use crate::support::*;

const PARENTS: u64 = 10;
const BATCH: u64 = 50;

#[derive(Clone, Copy, Debug)]
enum Plan {
    Return,
    Yield,
    Exit,
    Panic,
    WokenByTask,
    WokenByThread,
    AbortedWhileStuck,
    AbortedWhileFinishing,
    Detached,
}

use Plan::*;

const PLANS: [Plan; 9] = [
    Return,
    Yield,
    Exit,
    Panic,
    WokenByTask,
    WokenByThread,
    AbortedWhileStuck,
    AbortedWhileFinishing,
    Detached,
];

async fn child(plan: Plan, value: u64, woken: oneshot::Receiver<()>, _guard: impl Send) -> u64 {
    match plan {
        Return | Detached => {}
        Yield | AbortedWhileFinishing => yield_now().await,
        Exit => exit(value).await,
        Panic => throw("planned"),
        WokenByTask | WokenByThread => woken.await.unwrap(),
        AbortedWhileStuck => pending().await,
    }
    value
}

/// Returns how many of its children were cancelled.
async fn parent(
    seed: u64,
    children: u64,
    waker: mpsc::Sender<oneshot::Sender<()>>,
    drops: Counter,
) -> u64 {
    let (mut rng, mut cancelled) = (Rng::with_seed(seed), 0);
    for _ in 0..children / BATCH {
        let spawn = |value| {
            let (plan, (wake, woken)) = (rng.choice(PLANS).unwrap(), oneshot::channel());
            let task = TaskBuilder::new().priority(rng.choice([60, 128, 128, 200]).unwrap());
            (
                plan,
                value,
                wake,
                task.spawn(child(plan, value, woken, drops.on_drop())),
            )
        };
        let mut batch: Vec<_> = (0..BATCH).map(spawn).collect();
        rng.shuffle(&mut batch);
        let mut kept: Vec<(_, _, JoinHandle<u64>)> = Vec::new();
        for (plan, value, wake, task) in batch {
            if rng.u8(..8) == 0 {
                yield_now().await;
            }
            match plan {
                WokenByTask => wake.send(()).unwrap(),
                WokenByThread => waker.send(wake).unwrap(),
                AbortedWhileStuck | AbortedWhileFinishing => task.abort(),
                Detached => continue,
                _ => {}
            }
            kept.push((plan, value, task));
        }
        for (plan, value, task) in kept {
            match (plan, task.await) {
                (Panic, result) => assert!(result.unwrap_err().is_panic()),
                (AbortedWhileStuck | AbortedWhileFinishing, Err(error)) => {
                    assert!(error.is_cancelled());
                    cancelled += 1;
                }
                (_, result) => assert_eq!(result.unwrap(), value),
            }
        }
    }
    cancelled
}

fn soak(tasks: u64) {
    let setups = [
        (ORDERS[0], 2),
        (ORDERS[1], 2),
        (ORDERS[0], 7),
        (ORDERS[1], 20),
    ];
    let tasks = tasks / setups.len() as u64;
    for (order, workers) in setups {
        let builder = Pool::builder().workers(workers).policy(order);
        let pool = builder.on_unobserved_panic(OnPanic::Stop).build().unwrap();
        let (waker, wakes) = mpsc::channel::<oneshot::Sender<()>>();
        let waking = thread::spawn(|| wakes.into_iter().for_each(|wake| wake.send(()).unwrap()));
        let drops = Counter::default();
        let start = |seed| parent(seed, tasks / PARENTS, waker.clone(), drops.clone());
        let parents: Vec<_> = (0..PARENTS).map(start).collect();
        let all = pool
            .spawn(async { futures::future::join_all(parents.into_iter().map(pool::spawn)).await });

        // A lost task shows as a stall, however long the whole takes.
        while drops.get() < tasks {
            let before = drops.get();
            thread::sleep(PATIENCE / 10_000);
            wait_until(|| drops.get() > before || before == tasks);
        }
        let cancelled: u64 = all.join().unwrap().into_iter().map(Result::unwrap).sum();
        let report = pool.shutdown().unwrap();
        assert_eq!(drops.get(), tasks);
        assert_eq!(
            (report.finished, report.cancelled),
            (tasks + PARENTS + 1 - cancelled, cancelled)
        );
        drop(waker);
        waking.join().unwrap();
    }
}

#[test]
fn forty_thousand_tasks() {
    soak(40_000);
}

#[test]
#[ignore = "takes a release build"]
fn ten_million_tasks() {
    soak(10_000_000);
}
