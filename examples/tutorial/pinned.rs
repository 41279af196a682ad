use fred_executor::pool::Pool;

use crate::scales::{WEIGHTS, count};

pub fn main() {
    let pool = Pool::builder().workers(2).build().unwrap();
    let searches =
        [60, 110].map(|load| pool.spawn_pinned(move || count(WEIGHTS, load)));
    for search in searches {
        // Outside async code, `join` waits for a task.
        println!("{} ways", search.join().unwrap());
    }
}
