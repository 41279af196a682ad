use fred_executor::{Executor, policy, task};

use crate::scales::{WEIGHTS, ways};

pub fn main() {
    let executor = Executor::builder().policy(policy::Ranked).build();
    executor.scope(async |scope| {
        for load in [110, 5, 60] {
            let weigh = async move {
                println!("{load} g: {} ways", ways(WEIGHTS, load));
            };
            task::Builder::new()
                .rank(load.into())
                .spawn_scoped(scope, weigh);
        }
    });
}
