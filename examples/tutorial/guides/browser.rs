use std::cell::Cell;
use std::rc::Rc;

use fred_executor::Executor;
use fred_executor::time::{Clock, Duration, sleep};
use wasm_bindgen::prelude::*;

/// Opens the door by a quarter each second.
async fn open(door: Rc<Cell<u32>>) {
    for percent in [25, 50, 75, 100] {
        sleep(Duration::from_secs(1)).await;
        door.set(percent);
    }
}

#[wasm_bindgen]
pub struct Castle {
    executor: Executor,
    door: Rc<Cell<u32>>,
}

#[wasm_bindgen]
impl Castle {
    pub fn start() -> Castle {
        let executor = Executor::builder().clock(Clock::Manual).build();
        let door = Rc::new(Cell::new(0));
        executor.spawn(open(Rc::clone(&door)));
        Castle { executor, door }
    }

    /// Moves the game on by this much time, and says how far the door is open.
    pub fn frame(&self, milliseconds: u32) -> u32 {
        let elapsed = Duration::from_millis(milliseconds.into());
        self.executor.advance(elapsed);
        self.executor.tick().unwrap();
        self.door.get()
    }
}
