use fred_executor::{current, run, task, yield_now};

use crate::scales::{WEIGHTS, ways};

async fn weigh_all(loads: [u32; 2]) {
    for load in loads {
        let me = current();
        println!(
            "{}: {load} g, {} ways",
            me.name().unwrap(),
            ways(WEIGHTS, load)
        );
        yield_now().await;
    }
}

pub fn main() {
    run(async {
        let light = task::Builder::new().name("light").spawn(weigh_all([5, 10]));
        let heavy = task::Builder::new()
            .name("heavy")
            .spawn(weigh_all([100, 200]));
        light.await.unwrap();
        heavy.await.unwrap();
    });
}
