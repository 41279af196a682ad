// ANCHOR: main
use fred_executor::pool::{self, Pool};

use crate::scales::{WEIGHTS, ways};

pub fn main() {
    let pool = Pool::builder().workers(4).build().unwrap();
    let (total, report) = pool.run(async {
        let tasks: Vec<_> = (0..=219)
            .map(|load| pool::spawn(async move { ways(WEIGHTS, load) }))
            .collect();
        let mut total = 0;
        for task in tasks {
            total += task.await.unwrap();
        }
        total
    });
    println!("{total} subsets");
    println!("{report:?}");
}
// ANCHOR_END: main
