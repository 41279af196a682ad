use fred_executor::testing::compare_policies_scoped;

use crate::scales::{WEIGHTS, count};

pub fn main() {
    let comparison =
        compare_policies_scoped(async |scope| count(scope, WEIGHTS, 110).await);
    for row in comparison.rows() {
        println!(
            "{:<11}{} tasks, {:>5} alive at once",
            row.policy, row.spawned, row.peak_live
        );
    }
}
