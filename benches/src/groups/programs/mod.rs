//! Whole programs, each written once in the way that users write.

mod actors;
mod scripts;
mod search;
mod simulation;

use crate::row::{Group, Target};

const TWICE: Target = Target::Ratio(2.0);

pub fn group() -> Group {
    Group {
        name: "programs",
        rows: vec![
            actors::row(),
            simulation::row(),
            scripts::row(),
            search::row(),
        ],
        summaries: Vec::new(),
    }
}
