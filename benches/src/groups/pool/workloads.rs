//! Workloads whose tasks are `Send`.

use std::hint::black_box;
use std::thread;

use futures_lite::future::block_on;

use super::pools::{Pool, Sendable};
use crate::groups::core::tree::{FAN_OUT, check_fibonacci, check_ten_way, leaves_in};
use crate::runtimes::self_wake;
use crate::workload::{Outcome, Scale, Work, sum_below};

const WORKERS: usize = 2;

/// Sums `repeats` runs of what `make` gives, all from one task.
fn repeat<P: Pool, F: Sendable<Output = u64>>(
    workers: usize,
    repeats: u64,
    make: impl Fn() -> F + Send + 'static,
) -> u64 {
    let main = async move {
        let mut sum = 0;
        for _ in 0..repeats {
            sum += make().await;
        }
        sum
    };
    P::with(workers, |pool| block_on(pool.spawn_from_outside(main)))
}

/// Spawns them all, and then joins them in order.
async fn sum_all<H: Future<Output = u64>>(handles: impl Iterator<Item = H>) -> u64 {
    let mut sum = 0;
    for handle in handles.collect::<Vec<_>>() {
        sum += handle.await;
    }
    sum
}

fn check_indexes(scale: Scale, sum: u64) -> Outcome {
    Work::checked(scale.total(), sum, scale.repeats * sum_below(scale.size))
}

pub fn fibonacci<P: Pool>(scale: Scale) -> Outcome {
    fn call<P: Pool>(n: u64) -> P::Handle<u64> {
        P::spawn(async move {
            if n < 2 {
                return n;
            }
            let (a, b) = (call::<P>(n - 1), call::<P>(n - 2));
            a.await + b.await
        })
    }
    let sum = repeat::<P, _>(WORKERS, scale.repeats, move || call::<P>(scale.size));
    check_fibonacci(scale, sum)
}

pub fn ten_way<P: Pool>(scale: Scale) -> Outcome {
    fn node<P: Pool>(first: u64, leaves: u64) -> P::Handle<u64> {
        P::spawn(async move {
            if leaves == 1 {
                return first;
            }
            let share = leaves / FAN_OUT;
            let children = (0..FAN_OUT).map(|child| node::<P>(first + child * share, share));
            let mut sum = 0;
            for child in children.collect::<Vec<_>>() {
                sum += child.await;
            }
            sum
        })
    }
    let root = move || node::<P>(0, leaves_in(scale));
    check_ten_way(scale, repeat::<P, _>(WORKERS, scale.repeats, root))
}

pub fn flat<P: Pool>(scale: Scale) -> Outcome {
    let batch = move || sum_all((0..scale.size).map(|index| P::spawn(async move { index })));
    check_indexes(scale, repeat::<P, _>(WORKERS, scale.repeats, batch))
}

pub fn from_outside<P: Pool>(scale: Scale) -> Outcome {
    let sum = P::with(WORKERS, |pool| {
        let spawn = |index| pool.spawn_from_outside(async move { index });
        let batch = |_| block_on(sum_all((0..scale.size).map(spawn)));
        (0..scale.repeats).map(batch).sum()
    });
    check_indexes(scale, sum)
}

pub fn yields<P: Pool, const SELF_WAKE: bool>(scale: Scale) -> Outcome {
    let yielder = move |index| {
        P::spawn(async move {
            let mut sum = 0;
            for _ in 0..scale.repeats {
                match SELF_WAKE {
                    true => self_wake().await,
                    false => P::yield_now().await,
                }
                sum += index;
            }
            sum
        })
    };
    let all = move || sum_all((0..scale.size).map(yielder));
    check_indexes(scale, repeat::<P, _>(WORKERS, 1, all))
}

/// Ping-pong over the bounded channel that `$open` makes. An operation is one message.
macro_rules! ping_pong {
    ($name:ident, $open:path, $into_option:expr) => {
        #[allow(unused_mut, reason = "only some receivers need it")]
        pub fn $name<P: Pool>(scale: Scale) -> Outcome {
            let game = move || async move {
                let ((ping, mut pings), (pong, mut pongs)) = ($open(1), $open(1));
                let echo = P::spawn(async move {
                    while let Some(ball) = $into_option(pings.recv().await) {
                        pong.send(ball).await.expect("the server waits");
                    }
                });
                let mut sum = 0;
                for ball in 0..scale.size {
                    ping.send(ball).await.expect("the echo waits");
                    sum += $into_option(pongs.recv().await).expect("the echo answers");
                }
                drop(ping);
                echo.await;
                sum
            };
            let sum = repeat::<P, _>(WORKERS, scale.repeats, game);
            Work::checked(
                2 * scale.total(),
                sum,
                scale.repeats * sum_below(scale.size),
            )
        }
    };
}

ping_pong!(
    tokio_ping_pong,
    tokio::sync::mpsc::channel,
    Option::<u64>::from
);
ping_pong!(smol_ping_pong, async_channel::bounded, Result::<u64, _>::ok);

/// Returns `index` after `steps` multiplications, each of which needs the one before.
#[inline(never)]
fn compute(index: u64, steps: u64) -> u64 {
    let step = |state: u64, _| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(black_box(index), step));
    index
}

fn check_computed(scale: Scale, sum: u64) -> Outcome {
    Work::checked(scale.size, sum, sum_below(scale.size))
}

pub fn cpu_bound<P: Pool, const N: usize>(scale: Scale) -> Outcome {
    let spawn = move |index| P::spawn(async move { compute(index, scale.repeats) });
    let all = move || sum_all((0..scale.size).map(spawn));
    check_computed(scale, repeat::<P, _>(N, 1, all))
}

/// The same work, dealt evenly to plain threads: as much as the machine can scale.
pub fn cpu_bound_on_threads<const N: usize>(scale: Scale) -> Outcome {
    let share = move |first| -> u64 {
        let indexes = (first..scale.size).step_by(N);
        indexes.map(|index| compute(index, scale.repeats)).sum()
    };
    let threads: [_; N] = std::array::from_fn(|first| thread::spawn(move || share(first as u64)));
    let shares = threads.map(|thread| thread.join().expect("a thread failed"));
    check_computed(scale, shares.iter().sum())
}
