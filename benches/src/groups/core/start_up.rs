//! Building an executor to run one empty future, and dropping it.

use std::hint::black_box;

use super::spawn::check_indexes;
use crate::row::{Entry, Row, Target};
use crate::runtimes::{Compio, Fred, LocalPool, Monoio, Runtime, Smol, Tokio};
use crate::workload::Scale;

pub fn row() -> Row {
    let about = "build an executor, run an empty future and drop it, `size` times";
    Row::new("start-up", about, Scale::new(1_000, 10))
        .ours(vec![entry::<Fred>()], Target::RatioTo(Tokio::NAME, 1.0))
        .peers([
            entry::<Compio>(),
            entry::<Monoio>(),
            entry::<Smol>(),
            entry::<Tokio>(),
            entry::<LocalPool>(),
        ])
}

fn entry<R: Runtime>() -> Entry {
    Entry::new(R::NAME, "root", |scale| {
        let indexes = (0..scale.repeats).flat_map(|_| 0..scale.size);
        let results = indexes.map(|index| R::block_on(async move { black_box(index) }));
        check_indexes(scale, results.sum())
    })
}
