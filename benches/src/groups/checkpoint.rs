//! A checkpoint that does not yield, beside our own yield.

use std::hint::black_box;

use super::core::switch::{HUNDRED_YIELDERS, Yielders};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::Fred;
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

pub fn group() -> Group {
    let our_yield = Entry::forms::<Fred, Yielders>()
        .into_iter()
        .map(|entry| Entry {
            runtime: "fred-yield",
            ..entry.at(HUNDRED_YIELDERS)
        });
    let about = "a task passes `repeats` times through `size` checkpoints; \
                 the one in each quantum that yields is timed too";
    let row = Row::new("checkpoint", about, Scale::new(100, 100_000))
        .ours(Entry::forms::<Fred, Checkpoints>(), Target::Ratio(4.0))
        .peers(our_yield);
    Group {
        name: "checkpoint",
        rows: vec![row],
        summaries: Vec::new(),
    }
}

struct Checkpoints;

impl Workload<Fred> for Checkpoints {
    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for step in 0..scale.total() {
            // Opaque work, so that the compiler cannot merge one checkpoint with the next.
            sum += black_box(step);
            fred_executor::checkpoint().await;
        }
        Work::checked(scale.total(), sum, sum_below(scale.total()))
    }
}
