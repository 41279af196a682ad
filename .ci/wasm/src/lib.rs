//! The Rust half of each case in `run.js`.

#![cfg(target_family = "wasm")]

#[path = "../../../examples/tutorial/guides/browser.rs"]
mod book;

use std::cell::Cell;
use std::rc::Rc;

use fred_executor::time::{Clock, Duration, Instant, interval, sleep};
use fred_executor::{Executor, JoinHandle, checkpoint, next_tick, spawn, yield_now};
use fred_sync::mpsc;
use wasm_bindgen::prelude::*;

const FRAME: Duration = Duration::from_millis(16);
const HOUR: Duration = Duration::from_secs(3600);

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = reportPanic)]
    fn report_panic(message: &str);
    #[wasm_bindgen(js_name = hasEventLoopTurned)]
    fn has_event_loop_turned() -> bool;
}

#[wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|info| report_panic(&info.to_string())));
}

/// A task on a timer sends to one that takes a message a frame, while a third computes for ever.
#[wasm_bindgen]
pub struct Game {
    executor: Executor,
    is_manual: bool,
    main: JoinHandle<()>,
}

#[wasm_bindgen]
impl Game {
    #[wasm_bindgen(constructor)]
    pub fn new(is_manual: bool) -> Self {
        let clock = if is_manual {
            Clock::Manual
        } else {
            Clock::Real
        };
        let executor = Executor::builder().clock(clock).build();
        let main = executor.spawn(async {
            let (start, (sender, mut receiver)) = (Instant::now(), mpsc::channel(1));
            spawn(async move {
                let mut waves = interval(3 * FRAME);
                for wave in 0..4 {
                    waves.tick().await;
                    sender.send(wave).await.unwrap();
                }
            });
            let steps = Rc::new(Cell::new(0_u64));
            let counted = Rc::clone(&steps);
            spawn(async move {
                loop {
                    counted.set(counted.get() + 1);
                    checkpoint().await;
                }
            });
            for wave in 0..4 {
                assert_eq!(receiver.recv().await, Some(wave));
                next_tick().await;
            }
            assert!(start.elapsed() >= 9 * FRAME && steps.get() > 0);
        });
        Self {
            executor,
            is_manual,
            main,
        }
    }

    /// Runs one frame, and says whether the game is over.
    pub fn frame(&self) -> bool {
        self.executor.run_for(FRAME / 4).unwrap();
        if self.is_manual {
            self.executor.advance(FRAME);
        }
        self.main.is_finished()
    }
}

#[wasm_bindgen]
pub async fn sleep_in_run_until() {
    let executor = Executor::new();
    let main = async {
        // This is too long for one `setTimeout`, and must not keep Node alive after the run.
        spawn(sleep(1000 * HOUR));
        let start = Instant::now();
        sleep(2 * FRAME).await;
        assert!(start.elapsed() >= 2 * FRAME);
    };
    executor.run_until(main).await;
}

#[wasm_bindgen]
pub async fn spin_in_run_until() {
    let main = async {
        while !has_event_loop_turned() {
            yield_now().await;
        }
    };
    Executor::new().run_until(main).await;
}

#[wasm_bindgen]
pub async fn await_in_run_until(promise: wasm_bindgen_futures::js_sys::Promise) -> JsValue {
    let executor = Executor::new();
    let task = executor.spawn(wasm_bindgen_futures::JsFuture::from(promise));
    executor.run_until(task).await.unwrap().unwrap()
}

#[wasm_bindgen]
pub fn sleep_in_block_on(is_virtual: bool) {
    let clock = if is_virtual {
        Clock::Virtual
    } else {
        Clock::Real
    };
    let executor = Executor::builder().clock(clock).build();
    executor.block_on(async { sleep(HOUR).await });
}

#[wasm_bindgen]
pub fn start_watchdog() {
    Executor::builder().watchdog(FRAME, drop).build();
}
