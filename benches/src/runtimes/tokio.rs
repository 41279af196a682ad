//! tokio's `LocalRuntime`, with no I/O or time driver.

use tokio::runtime::{Builder, LocalOptions};
use tokio::task::{JoinHandle, unconstrained};

use super::{Runtime, Unwrapped};

pub struct Tokio;

impl Runtime for Tokio {
    const NAME: &'static str = "tokio";

    type Handle<T: 'static> = Unwrapped<JoinHandle<T>>;

    /// With no driver to serve, it need not pause for one; nor need `main` pause every 128 joins.
    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let runtime = Builder::new_current_thread()
            .event_interval(u32::MAX)
            .build_local(LocalOptions::default());
        runtime.expect("tokio starts").block_on(unconstrained(main))
    }

    fn block_on_spawned<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        Self::block_on(async { Self::spawn(unconstrained(main)).await })
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> Self::Handle<F::Output> {
        Unwrapped(tokio::task::spawn_local(future))
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        tokio::task::spawn_local(future);
    }

    #[inline]
    fn abort(handle: Self::Handle<()>) {
        handle.0.abort();
    }

    #[inline]
    fn yield_now() -> impl Future<Output = ()> {
        tokio::task::yield_now()
    }

    #[inline]
    fn cheapest_yield() -> impl Future<Output = ()> {
        super::self_wake()
    }
}
