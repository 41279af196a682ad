// ANCHOR: main
use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{run, task};

use crate::scales::grind;

pub fn main() {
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

        let search = task::Builder::new()
            .name("crate")
            .spawn(grind(&[1; 40], 20));
        println!("{}", search.await.unwrap_err());
    });
}
// ANCHOR_END: main
