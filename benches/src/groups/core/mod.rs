//! The executor itself: spawning, joining, yielding, waking, starting up, and a task's memory.

mod parked;
mod remote;
pub mod spawn;
mod start_up;
pub mod switch;
mod threads;
pub mod tree;

use crate::row::{Group, Summary};

pub fn group() -> Group {
    let mut rows = spawn::rows();
    rows.extend(switch::rows());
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
