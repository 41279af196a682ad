//! The executor itself: spawning, joining, yielding, waking, starting up, and a task's memory.

mod parked;
mod remote;
pub mod spawn;
mod start_up;
pub mod switch;
mod threads;
pub mod tree;

use crate::row::{Group, Row, Summary, Target};
use crate::runtimes::{Defaults, Setup};

pub fn group() -> Group {
    let mut rows = flat_rows::<Defaults>();
    let mean = Summary::MeanRatio {
        about: "spawn, join, yield and local wake",
        rows: rows.iter().map(|row| row.name.clone()).collect(),
        at_least: 3.0,
    };
    rows.extend(tree::rows());
    rows.extend(remote::rows());
    rows.extend([start_up::row(), parked::row()]);
    Group {
        name: "core",
        rows,
        summaries: vec![mean],
    }
}

fn flat_rows<S: Setup>() -> Vec<Row> {
    let mut rows = spawn::rows::<S>();
    rows.extend(switch::rows::<S>());
    rows
}

/// The rows that spawn, join, yield and wake, with set-up `S` held against set-up `Base` and no peer.
pub fn flat_rows_against<S: Setup, Base: Setup>(prefix: &str, ratio: f64) -> Vec<Row> {
    against::<S, Base>(flat_rows::<S>(), flat_rows::<Base>(), prefix, ratio)
}

/// As [`flat_rows_against`], for the trees.
pub fn trees_against<S: Setup, Base: Setup>(prefix: &str, ratio: f64) -> Vec<Row> {
    against::<S, Base>(tree::alone::<S>(), tree::alone::<Base>(), prefix, ratio)
}

fn against<S: Setup, Base: Setup>(
    ours: Vec<Row>,
    base: Vec<Row>,
    prefix: &str,
    ratio: f64,
) -> Vec<Row> {
    let pairs = ours.into_iter().zip(base);
    let pit = |(mut row, base): (Row, Row)| {
        row.name = format!("{prefix}-{}", row.name);
        row.targets = vec![(S::NAME, Target::Ratio(ratio))];
        let mut row = row.peers(base.entries);
        row.entries
            .retain(|entry| [S::NAME, Base::NAME].contains(&entry.runtime));
        row
    };
    pairs.map(pit).collect()
}
