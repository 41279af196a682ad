//! What the policies cost that do more than a queue does.

use super::core::flat_rows_against;
use super::core::switch::{HUNDRED_YIELDERS, Yielders, yielding_peers};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::{Adaptive, Defaults, Fred, Priority, UserFifo};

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
    let mut rows = vec![row];
    // Within 15% of `Fifo`.
    rows.extend(flat_rows_against::<Adaptive, Defaults>("adaptive", 0.87));
    Group {
        name: "policies",
        rows,
        summaries: Vec::new(),
    }
}
