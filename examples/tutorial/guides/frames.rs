use fred_executor::time::{Clock, Duration, sleep};
use fred_executor::{Executor, OnPanic, next_tick, task};

const FRAME: Duration = Duration::from_millis(16);

async fn door() {
    for percent in [50, 100] {
        println!("  the door is {percent}% open");
        next_tick().await;
    }
    sleep(2 * FRAME).await;
    println!("  the door slams");
}

async fn guard() {
    println!("  the guard looks round");
    next_tick().await;
    panic!("the guard has no route");
}

fn main() {
    let executor = Executor::builder()
        .clock(Clock::Manual)
        .on_unobserved_panic(OnPanic::Continue)
        .build();
    let mut scripts = task::JoinSet::new();
    scripts.insert(executor.spawn(door()));
    scripts.insert(executor.spawn(guard()));

    let mut frame = 0;
    while !scripts.is_empty() {
        frame += 1;
        if frame == 4 {
            println!("frame {frame} (paused)");
            continue;
        }
        println!("frame {frame}");
        executor.advance(FRAME);
        executor.tick().unwrap();

        while let Some(ending) = scripts.try_join_next() {
            if let Err(error) = ending {
                println!("  a script is lost: {error}");
            }
        }
    }
}
