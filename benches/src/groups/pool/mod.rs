//! The worker pool beside tokio's multi-thread runtime and async-executor, each on two workers.

mod pools;
mod workloads;

use self::pools::{Fred, Pool, Smol, Tokio};
use self::workloads::*;
use crate::row::{Entry, Group, Row, Target};
use crate::workload::Scale;

type FredLifo = Fred<true>;

/// An entry for each pool with each of the workload's forms.
macro_rules! entries {
    ([$($pool:ty),+] $forms:tt) => { [$(entries!(@one $pool, $forms)),+].concat() };
    (@one $pool:ty, [$($form:literal: $workload:ident $(<$setting:literal>)?),+]) => {
        vec![$(Entry::new(<$pool>::NAME, $form, $workload::<$pool $(, $setting)?>)),+]
    };
}

/// Holds our pool, in its default order, against the faster peer.
macro_rules! race {
    ($row:expr, $ratio:literal, $forms:tt) => {
        $row.ours(entries!([Fred] $forms), Target::Ratio($ratio))
            .peers(entries!([Tokio, Smol] $forms))
    };
}

pub fn group() -> Group {
    let fib = Row::new(
        "pool-fib",
        "fib(`size`), with one task a call",
        Scale::new(28, 1),
    )
    .ours(
        entries!([FredLifo]["spawned": fibonacci]),
        Target::Ratio(3.0),
    );
    let about = "a ten-way tree sums `size` leaves, rounded down to a power of ten";
    let tree = Row::new("pool-ten-way", about, Scale::new(1_000_000, 1))
        .tiny_size(100)
        .ours(entries!([FredLifo]["spawned": ten_way]), Target::Ratio(3.0));
    let about = "a task spawns `size` tasks and then joins them, `repeats` times";
    let batch = Row::new("pool-flat", about, Scale::new(1000, 500));
    let about = "`size` tasks yield `repeats` times each";
    let yielders = Row::new("pool-yield", about, Scale::new(100, 20_000));
    let about = "a plain thread spawns `size` tasks and then joins them, `repeats` times";
    let outside = Row::new("pool-from-outside", about, Scale::new(1000, 300));
    let about = "two tasks pass `size` messages each way over channels, `repeats` times";
    let game = Row::new("pool-ping-pong", about, Scale::new(250_000, 1));
    let rows = vec![
        race!(fib, 1.0, ["spawned": fibonacci]),
        race!(tree, 1.0, ["spawned": ten_way]),
        race!(batch, 2.0, ["spawned": flat]),
        race!(yielders, 2.0, ["yield": yields<false>, "self-wake": yields<true>]),
        race!(outside, 1.0, ["thread": from_outside]),
        race!(game, 1.0, ["tokio-mpsc": tokio_ping_pong, "async-channel": smol_ping_pong]),
        scaling(),
    ];
    Group {
        name: "pool",
        rows,
        summaries: Vec::new(),
    }
}

fn scaling() -> Row {
    const ALONE: &str = "fred-1";
    let about = "`size` tasks compute `repeats` steps each: on two workers and on one, and the \
                 same work on two plain threads and on one";
    Row::new("pool-scaling", about, Scale::new(10_000, 10_000))
        .ours(
            entries!([Fred]["spawned": cpu_bound<2>]),
            Target::RatioTo(ALONE, 1.8),
        )
        .peers([
            Entry::new(ALONE, "spawned", cpu_bound::<Fred, 1>),
            Entry::new("threads-2", "blocking", cpu_bound_on_threads::<2>),
            Entry::new("threads-1", "blocking", cpu_bound_on_threads::<1>),
        ])
}
