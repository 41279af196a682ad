use std::cell::Cell;

use crate::scales::{WEIGHTS, count};

pub fn main() {
    let mut weights = WEIGHTS.to_vec();
    weights.retain(|&weight| weight < 20);
    let total = Cell::new(0);

    fred_executor::scope(async |scope| {
        // `async move` then takes these references, and not the values.
        let (weights, total) = (&weights, &total);
        for load in [10, 20, 30] {
            scope.spawn(async move {
                let ways = count(scope, weights, load).await;
                total.set(total.get() + ways);
            });
        }
    });
    println!("{} ways with {weights:?}", total.get());
}
