use fred_executor::{Lane, policy, run, spawn, stats};

use crate::scales::{WEIGHTS, count, ways};

pub fn main() {
    run(async {
        let searches = Lane::new(policy::Lifo);
        let big = searches.spawn(count(WEIGHTS, 110));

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
