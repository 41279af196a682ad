use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{checkpoint, run, task};

/// Stands for a computation that has gone wrong, and will never end.
async fn runaway() {
    loop {
        checkpoint().await;
    }
}

fn main() {
    run(async {
        let mut looks = 0;
        interrupt::set_granularity(100_000);
        interrupt::set_handler(Signal::Poll, move |interrupt| {
            looks += 1;
            let name = interrupt.task().and_then(|task| task.name());
            println!("look {looks}: {name:?} is still at it");
            if looks < 3 {
                Action::Resume
            } else {
                Action::fail("out of patience")
            }
        });

        let script = task::Builder::new().name("script").spawn(runaway());
        println!("{}", script.await.unwrap_err());
    });
}
