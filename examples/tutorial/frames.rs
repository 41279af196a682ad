// ANCHOR: main
use fred_executor::time::{Clock, Duration, sleep};
use fred_executor::{Executor, next_tick};

use crate::scales::{WEIGHTS, ways};

const FRAME: Duration = Duration::from_millis(16);

/// Lowers a load onto the pan, lets it settle, and shows the answer.
async fn animate(load: u32) {
    for height in [2, 1, 0] {
        println!("  the load is {height} cm above the pan");
        next_tick().await;
    }
    sleep(2 * FRAME).await;
    println!("  {} ways", ways(WEIGHTS, load));
}

pub fn main() {
    let executor = Executor::builder().clock(Clock::Manual).build();
    let script = executor.spawn(animate(60));
    let mut frame = 0;
    while !script.is_finished() {
        frame += 1;
        let paused = frame == 5;
        println!("frame {frame}{}", if paused { " (paused)" } else { "" });
        if !paused {
            executor.advance(FRAME);
            executor.tick().unwrap();
        }
    }
}
// ANCHOR_END: main
