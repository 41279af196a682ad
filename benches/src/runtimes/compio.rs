//! compio-executor, which leaves the loop around `tick` to its user.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use compio_executor::{Executor, ExecutorConfig, JoinHandle};

use super::{Runtime, Unwrapped, drive};

scoped_tls::scoped_thread_local!(static EXECUTOR: Executor);

/// To sleep, the executor needs a waker, which it then calls on every local wake too. So only the
/// rows that need it set `SLEEPS`.
pub struct Compio<const SLEEPS: bool = false>;

pub type SleepingCompio = Compio<true>;

impl<const SLEEPS: bool> Runtime for Compio<SLEEPS> {
    const NAME: &'static str = "compio";

    type Handle<T: 'static> = Unwrapped<JoinHandle<T>>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let unpark = SLEEPS.then(|| Waker::from(Arc::new(Unpark(thread::current()))));
        let executor = Executor::with_config(ExecutorConfig {
            waker: unpark.clone(),
            ..ExecutorConfig::default()
        });
        EXECUTOR.set(&executor, || {
            drive(main, unpark.as_ref().unwrap_or(Waker::noop()), || {
                while executor.tick() {}
                if SLEEPS {
                    thread::park();
                }
            })
        })
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> Self::Handle<F::Output> {
        Unwrapped(EXECUTOR.with(|executor| executor.spawn(future)))
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        Self::spawn(future).0.detach();
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}
