//! Letting the other tasks run.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::scheduler::context;
use crate::wait::{current_poll, waker};

/// Lets other ready tasks run before this one goes on.
///
/// It works under any executor, and its future is `Send`.
///
/// The policy still picks what runs next. Under the default one, this task goes behind all that are
/// ready. Under [`Priority`](crate::policy::Priority), tasks of lower priority still wait.
///
/// ```
/// use fred_executor::{run, spawn, yield_now};
///
/// run(async {
///     let child = spawn(async {});
///     yield_now().await;
///     assert!(child.is_finished());
/// });
/// ```
#[inline]
pub fn yield_now() -> impl Future<Output = ()> + Send + Unpin {
    YieldIf::new(|| !current_poll::may_skip_yield() || !is_skipped())
}

#[inline(never)]
fn is_skipped() -> bool {
    context::running_task().is_some_and(|(core, task)| core.lanes().skips_yield(&task))
}

/// Yields once, if its condition holds when it is first polled.
pub(super) struct YieldIf<C> {
    condition: C,
    yielded: bool,
}

impl<C: Fn() -> bool> YieldIf<C> {
    #[inline]
    pub fn new(condition: C) -> Self {
        Self {
            condition,
            yielded: false,
        }
    }
}

impl<C: Fn() -> bool + Unpin> Future for YieldIf<C> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.yielded || !(self.condition)() {
            return Poll::Ready(());
        }
        self.yielded = true;
        waker::wake_for_yield(cx.waker());
        Poll::Pending
    }
}
