//! Handlers that record what they are given.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use fred_executor::checkpoint;
use fred_executor::interrupt::{self, Action, Interrupt, Signal};

pub type Log<T> = Rc<RefCell<Vec<T>>>;

pub fn count_deliveries(signal: Signal) -> Rc<Cell<u32>> {
    let count = Rc::new(Cell::new(0));
    let counted = Rc::clone(&count);
    interrupt::set_handler(signal, move |_| {
        counted.set(counted.get() + 1);
        Action::Resume
    });
    count
}

/// Sets a handler that logs what `read` makes of each delivery, and resumes.
pub fn record<T: 'static>(signal: Signal, read: impl Fn(&Interrupt) -> T + 'static) -> Log<T> {
    let log = Log::default();
    let logged = Rc::clone(&log);
    interrupt::set_handler(signal, move |interrupt| {
        logged.borrow_mut().push(read(interrupt));
        Action::Resume
    });
    log
}

pub async fn pass_checkpoints(count: u32) {
    for _ in 0..count {
        checkpoint().await;
    }
}
