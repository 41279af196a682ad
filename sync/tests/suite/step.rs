//! Polling futures by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use fred_executor::task::coop;

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A future that gets a new waker for each poll, so only the newest counts.
pub struct Stepped<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    flag: Arc<Flag>,
}

impl<'a, T> Stepped<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self {
            future: Box::pin(future),
            flag: Arc::new(Flag(true.into())),
        }
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.flag = Arc::default();
        let waker = Waker::from(Arc::clone(&self.flag));
        self.future.as_mut().poll(&mut Context::from_waker(&waker))
    }

    /// Whether an executor would poll it now.
    pub fn is_woken(&self) -> bool {
        self.flag.0.load(Ordering::Relaxed)
    }

    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.is_woken(), "it was not woken");
        match self.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("it still waits"),
        }
    }
}

#[track_caller]
pub fn waiting<'a, T>(future: impl Future<Output = T> + 'a) -> Stepped<'a, T> {
    let mut stepped = Stepped::new(future);
    assert!(stepped.poll().is_pending(), "it did not wait");
    stepped
}

#[track_caller]
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    Stepped::new(future).finish()
}

/// Spends what is left of the running task's budget.
pub fn spend_budget() {
    while coop::has_budget_remaining() {
        at_once(coop::consume_budget());
    }
}

/// The message of the panic that `act` must raise.
#[track_caller]
pub fn panic_of<T>(act: impl FnOnce() -> T) -> String {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act));
    let payload = outcome.err().expect("it did not panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap().to_string(),
    }
}
