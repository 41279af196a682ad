//! What a yield costs under the policies that do more than a queue does.

use super::core::switch::{HUNDRED_YIELDERS, Yielders, yielding_peers};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::{Fred, Priority, UserFifo};

pub fn group() -> Group {
    let about = "the yield-100 row, under Priority and under a user's own policy";
    let row = Row::new("yield-policy", about, HUNDRED_YIELDERS)
        .ours(
            Entry::forms::<Fred<Priority>, Yielders>(),
            Target::Ratio(1.0),
        )
        .ours(
            Entry::forms::<Fred<UserFifo>, Yielders>(),
            Target::Ratio(1.0),
        )
        .peers(yielding_peers());
    Group {
        name: "policies",
        rows: vec![row],
        summaries: Vec::new(),
    }
}
