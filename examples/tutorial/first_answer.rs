// ANCHOR: search
use fred_executor::{exit, run, task};

use crate::scales::WEIGHTS;

/// Ends the task at the first set of weights that balances `load`.
async fn search(weights: &[u32], load: u32, pan: &mut Vec<u32>) {
    if load == 0 {
        exit(Some(pan.clone())).await;
    }
    for (place, &weight) in weights
        .iter()
        .enumerate()
        .filter(|(_, weight)| **weight <= load)
    {
        pan.push(weight);
        Box::pin(search(&weights[place + 1..], load - weight, pan)).await;
        pan.pop();
    }
}

async fn balance(load: u32) -> Option<Vec<u32>> {
    assert!(load <= 1000, "the scales break");
    search(WEIGHTS, load, &mut Vec::new()).await;
    None
}
// ANCHOR_END: search

// ANCHOR: main
pub fn main() {
    run(async {
        for load in [100, 999, 5000] {
            match task::Builder::new()
                .name(format!("{load} g"))
                .spawn(balance(load))
                .await
            {
                Ok(pan) => println!("{load} g: {pan:?}"),
                Err(error) => println!("{error}"),
            }
        }
    });
}
// ANCHOR_END: main
