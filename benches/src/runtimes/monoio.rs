//! monoio, on the driver that needs no io_uring, and with no timer.

use std::cell::RefCell;
use std::task::Waker;

use monoio::task::JoinHandle;
use monoio::{LegacyDriver, RuntimeBuilder};

use super::{Runtime, yield_by};

thread_local! {
    static YIELDED: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

pub struct Monoio;

impl Runtime for Monoio {
    const NAME: &'static str = "monoio";

    type Handle<T: 'static> = JoinHandle<T>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let runtime = RuntimeBuilder::<LegacyDriver>::new().build();
        runtime.expect("monoio starts").block_on(main)
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> JoinHandle<F::Output> {
        monoio::spawn(future)
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        monoio::spawn(future);
    }

    /// monoio has no yield, and puts a task that wakes itself at the front of its queue. A task
    /// that another wakes goes to the back, so here one helper task wakes each round of yielders.
    fn yield_now() -> impl Future<Output = ()> {
        yield_by(|waker| {
            YIELDED.with_borrow_mut(|wakers| {
                if wakers.is_empty() {
                    monoio::spawn(wake_yielders());
                }
                wakers.push(waker.clone());
            });
        })
    }
}

async fn wake_yielders() {
    YIELDED.with_borrow_mut(|wakers| wakers.drain(..).for_each(Waker::wake));
}
