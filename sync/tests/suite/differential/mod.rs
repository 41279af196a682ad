//! The same random operations on fred-sync and on `tokio::sync` must give the same results.
//!
//! One source file is compiled against each, which also shows that only the imports differ.

#![allow(
    clippy::duplicate_mod,
    clippy::await_holding_refcell_ref,
    clippy::unit_arg
)]

mod world;

#[path = "."]
mod ours {
    use std::rc::Rc as Shared;

    use fred_sync as sync;

    pub mod scripts;
}

#[path = "."]
mod theirs {
    use std::sync::Arc as Shared;

    use tokio::sync;

    pub mod scripts;
}

use world::Trace;

fn compare(ours: fn(u64) -> Trace, theirs: fn(u64) -> Trace) {
    let mut waits = 0;
    for seed in 0..300 {
        let (ours, theirs) = (ours(seed), theirs(seed));
        for (step, (our_line, their_line)) in ours.lines.iter().zip(&theirs.lines).enumerate() {
            let before = &ours.lines[..step];
            assert_eq!(our_line, their_line, "seed {seed}, after {before:#?}");
        }
        assert_eq!(ours.lines.len(), theirs.lines.len(), "seed {seed}");
        assert_eq!(ours.lost_wake_ups, 0, "seed {seed}: {:#?}", ours.lines);
        waits += ours.finished_waits;
    }
    assert!(waits > 100, "the script ended only {waits} waits");
}

macro_rules! compare {
    ($($script:ident),+) => {$(
        #[test]
        fn $script() {
            compare(ours::scripts::$script, theirs::scripts::$script);
        }
    )+};
}

compare!(mutex, rwlock, semaphore, notify, barrier, once_cell);
compare!(bounded, unbounded, oneshot, watch, broadcast);
