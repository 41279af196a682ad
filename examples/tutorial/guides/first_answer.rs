use fred_executor::{exit, run, spawn};

/// Ends the task at the first choice of `coins` that adds up to `price`.
async fn search(coins: &[u32], price: u32, chosen: &mut Vec<u32>) {
    if price == 0 {
        exit(Some(chosen.clone())).await;
    }
    for (place, &coin) in coins.iter().enumerate() {
        if coin <= price {
            chosen.push(coin);
            // An async function that awaits itself needs a box.
            Box::pin(search(&coins[place + 1..], price - coin, chosen)).await;
            chosen.pop();
        }
    }
}

async fn pay(price: u32) -> Option<Vec<u32>> {
    search(&[50, 20, 20, 20, 5, 2], price, &mut Vec::new()).await;
    None
}

fn main() {
    run(async {
        for price in [62, 8] {
            println!("{price}: {:?}", spawn(pay(price)).await.unwrap());
        }
    });
}
