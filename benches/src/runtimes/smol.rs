//! async-executor's static local executor, which skips the task registry of its `LocalExecutor`.

use std::task::Waker;

use async_executor::{StaticLocalExecutor, Task};

use super::{Runtime, drive};

thread_local! {
    // It must live for ever, so a thread builds it once, even in the start-up row.
    static EXECUTOR: &'static StaticLocalExecutor = Box::leak(Box::default());
}

/// `TICKED` drives it by `try_tick`, which cannot sleep but skips the work stealing of `run`.
pub struct Smol<const TICKED: bool = false>;

pub type TickedSmol = Smol<true>;

impl<const TICKED: bool> Runtime for Smol<TICKED> {
    const NAME: &'static str = "smol";

    type Handle<T: 'static> = Task<T>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let executor = executor();
        if TICKED {
            drive(main, Waker::noop(), || while executor.try_tick() {})
        } else {
            futures_lite::future::block_on(executor.run(main))
        }
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> Task<F::Output> {
        executor().spawn(future)
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        Self::spawn(future).detach();
    }
}

#[inline]
fn executor() -> &'static StaticLocalExecutor {
    EXECUTOR.with(|executor| *executor)
}
