//! Trees with one task a node. An operation is one task.

use super::threads;
use crate::memory::Bytes;
use crate::row::{Entry, Row, Target, variant};
use crate::runtimes::{Adaptive, Fred, Lifo, Nexus, Runtime, Setup, peers};
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

const UNDER_FIFO: Target = Target::Ratio(1.0);
const UNDER_LIFO: Target = Target::RatioWithin(3.0, Bytes::from_megabytes(5));
const UNDER_ADAPTIVE: Target = Target::RatioWithin(2.0, Bytes::from_megabytes(10));
pub const FAN_OUT: u64 = 10;

fn fibonacci_row() -> Row {
    let about = "fib(`size`), with one task a call";
    Row::new("tree-fib", about, Scale::new(28, 1))
}

fn ten_way_row() -> Row {
    let about = "a ten-way tree sums `size` leaves, rounded down to a power of ten";
    Row::new("tree-ten-way", about, Scale::new(1_000_000, 1)).tiny_size(100)
}

/// The trees under one set-up, with no peer and no target.
pub fn alone<S: Setup>() -> Vec<Row> {
    vec![
        fibonacci_row().peers(Entry::forms::<Fred<S>, Fibonacci>()),
        ten_way_row().peers(Entry::forms::<Fred<S>, TenWay>()),
    ]
}

pub fn rows() -> Vec<Row> {
    vec![
        fibonacci_row()
            .ours(Entry::forms::<Fred, Fibonacci>(), UNDER_FIFO)
            .ours(Entry::forms::<Fred<Lifo>, Fibonacci>(), UNDER_LIFO)
            .ours(Entry::forms::<Fred<Adaptive>, Fibonacci>(), UNDER_ADAPTIVE)
            .peers(peers::<Fibonacci>())
            .peers(nexus::<Fibonacci, 128>())
            .peers([threads::entry(threads::fibonacci, Scale::new(15, 1))]),
        ten_way_row()
            .ours(Entry::forms::<Fred, TenWay>(), UNDER_FIFO)
            .ours(Entry::forms::<Fred<Lifo>, TenWay>(), UNDER_LIFO)
            .ours(Entry::forms::<Fred<Adaptive>, TenWay>(), UNDER_ADAPTIVE)
            .peers(peers::<TenWay>())
            .peers(nexus::<TenWay, 176>()),
    ]
}

/// nexus with slots about as large as the tree's tasks, and with its default cycle and two others.
fn nexus<W, const SLOT: usize>() -> Vec<Entry>
where
    W: Workload<Nexus<SLOT, 16>> + Workload<Nexus<SLOT, 64>> + Workload<Nexus<SLOT, 256>>,
{
    [
        variant("cycle-16", Entry::forms::<Nexus<SLOT, 16>, W>()),
        Entry::forms::<Nexus<SLOT, 64>, W>(),
        variant("cycle-256", Entry::forms::<Nexus<SLOT, 256>, W>()),
    ]
    .concat()
}

pub struct Fibonacci;

impl<R: Runtime> Workload<R> for Fibonacci {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            sum += R::spawn(fib::<R>(scale.size)).await;
        }
        check_fibonacci(scale, sum)
    }
}

async fn fib<R: Runtime>(n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = (R::spawn(fib::<R>(n - 1)), R::spawn(fib::<R>(n - 2)));
    a.await + b.await
}

/// Checks the sum of `repeats` runs of fib(`size`).
pub fn check_fibonacci(scale: Scale, sum: u64) -> Outcome {
    let (value, next) = (0..scale.size).fold((0, 1), |(a, b), _| (b, a + b));
    let calls = 2 * next - 1;
    Work::checked(scale.repeats * calls, sum, scale.repeats * value)
}

struct TenWay;

impl<R: Runtime> Workload<R> for TenWay {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            sum += R::spawn(sum_leaves::<R>(0, leaves_in(scale))).await;
        }
        check_ten_way(scale, sum)
    }
}

pub fn leaves_in(scale: Scale) -> u64 {
    FAN_OUT.pow(scale.size.ilog(FAN_OUT))
}

/// Checks the sum of `repeats` ten-way trees.
pub fn check_ten_way(scale: Scale, sum: u64) -> Outcome {
    let leaves = leaves_in(scale);
    let nodes = (leaves * FAN_OUT - 1) / (FAN_OUT - 1);
    Work::checked(
        scale.repeats * nodes,
        sum,
        scale.repeats * sum_below(leaves),
    )
}

async fn sum_leaves<R: Runtime>(first: u64, leaves: u64) -> u64 {
    if leaves == 1 {
        return first;
    }
    let share = leaves / FAN_OUT;
    let children: Vec<_> = (0..FAN_OUT)
        .map(|child| R::spawn(sum_leaves::<R>(first + child * share, share)))
        .collect();
    let mut sum = 0;
    for child in children {
        sum += child.await;
    }
    sum
}
