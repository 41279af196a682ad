use fred_executor::pool::Pool;
use fred_executor::spawn;

use crate::scales::{WEIGHTS, ways};

/// Counts with the first weight and without it, in two local tasks.
async fn halves(load: u32) -> u64 {
    let [with_it, without_it] = [load - WEIGHTS[0], load]
        .map(|left| spawn(async move { ways(&WEIGHTS[1..], left) }));
    with_it.await.unwrap() + without_it.await.unwrap()
}

pub fn main() {
    let pool = Pool::builder().workers(2).build().unwrap();
    let searches = [60, 110].map(|load| pool.spawn_pinned(move || halves(load)));
    for search in searches {
        // Outside async code, `join` waits for a task.
        println!("{} ways", search.join().unwrap());
    }
}
