use fred_executor::{Lane, policy, spawn, stats, task};

use crate::scales::{WEIGHTS, count, ways};

pub fn main() {
    fred_executor::scope(async |scope| {
        let searches = Lane::new(policy::Lifo);
        let big = task::Builder::new()
            .lane(&searches)
            .spawn_scoped(scope, count(scope, WEIGHTS, 110));

        let mut answered = 0;
        while !big.is_finished() {
            spawn(async { ways(WEIGHTS, 3) }).await.unwrap();
            answered += 1;
        }
        println!("{} ways", big.await.unwrap());
        println!("{answered} small questions answered meanwhile");
        println!("{} tasks alive at most", stats().peak_live);
    });
}
