use fred_executor::{run, spawn};

use crate::scales::{WEIGHTS, ways};

pub fn main() {
    run(async {
        let tasks = [10, 60, 110].map(|load| {
            spawn(async move {
                println!("weighing {load} g");
                ways(WEIGHTS, load)
            })
        });
        println!("all spawned");
        for task in tasks {
            println!("{} ways", task.await.unwrap());
        }
    });
}
