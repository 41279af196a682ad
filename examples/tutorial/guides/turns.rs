use fred_executor::{current, run, task, yield_now};

async fn count_to(last: u32) {
    for number in 1..=last {
        println!("{} says {number}", current().name().unwrap());
        yield_now().await;
    }
}

fn main() {
    run(async {
        let short = task::Builder::new().name("short").spawn(count_to(2));
        let long = task::Builder::new().name("long").spawn(count_to(3));
        short.await.unwrap();
        long.await.unwrap();
    });
}
