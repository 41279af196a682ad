//! The budget, which makes a task yield even if nothing that it awaits ever has to wait.
//!
//! A loop that reads a channel that is never empty would keep the thread for ever. So a task has a
//! *budget* of 128 operations in each poll, or 65,536 under [`tick`](crate::Executor::tick). Once
//! that is spent, the next operation returns `Pending`, and the task yields.
//!
//! Locks, channels, sockets and timers spend the budget; joins and `try_` methods do not. Other
//! crates' channels spend none, unless they are wrapped in [`cooperative`]. There is no limit
//! inside [`unconstrained`], or under another crate's executor.
//!
//! ```
//! use fred_executor::{run, spawn, task::coop};
//!
//! run(async {
//!     let other = spawn(async {});
//!     for _ in 0..128 {
//!         coop::consume_budget().await;
//!     }
//!     assert!(!other.is_finished());
//!
//!     coop::consume_budget().await; // None is left, so this yields.
//!     assert!(other.is_finished());
//! });
//! ```

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::base::Key;
use crate::scheduler::context;
use crate::wait::current_poll::BUDGET;
use crate::wait::{Events, current_poll, waker};

/// Spends one unit of the budget or, if none is left, wakes the task and returns `Pending`.
///
/// Call it first in the `poll` of a future that you write by hand. The unit is refunded unless
/// [`made_progress`](RestoreOnPending::made_progress) is called.
///
/// ```
/// use std::task::{Poll, ready};
/// use fred_executor::task::coop;
///
/// let executor = fred_executor::Executor::new();
/// executor.block_on(async {
///     for _ in 0..129 {
///         std::future::poll_fn(|cx| {
///             ready!(coop::poll_proceed(cx)).made_progress();
///             Poll::Ready(())
///         })
///         .await;
///     }
/// });
/// assert_eq!(executor.stats().polls, 2);
/// ```
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    poll_consume(cx).map(|()| RestoreOnPending(Cell::new(true)))
}

/// Spends one unit of the budget for good or, if none is left, wakes the task and returns
/// `Pending`.
///
/// Use it for an operation that is known to be ready. [`poll_proceed`] can refund the unit.
#[inline]
pub fn poll_consume(cx: &mut Context<'_>) -> Poll<()> {
    if current_poll::spend_budget() {
        return Poll::Ready(());
    }
    poll_exhausted(cx, false)
}

/// Spends one unit of the budget, and twice in a poll proceeds even though none is left.
///
/// Otherwise it is [`poll_consume`]. Use it to take a free lock or the like, where a task that
/// yielded could be overtaken.
///
/// Reserving the lock during a yield would be worse: a task that set that future aside, as `select!`
/// may, and then asked for the lock again would deadlock.
#[inline]
pub fn poll_overdraw(cx: &mut Context<'_>) -> Poll<()> {
    if current_poll::spend_budget() {
        return Poll::Ready(());
    }
    poll_exhausted(cx, true)
}

#[cold]
fn poll_exhausted(cx: &mut Context<'_>, may_overdraw: bool) -> Poll<()> {
    if let Some(left) = current_poll::extra_budget()
        .checked_sub(1)
        .filter(|_| !is_unlimited())
    {
        current_poll::note(Events::EXTENDED);
        current_poll::set_budget(left);
        return Poll::Ready(());
    }
    // A foreign `block_on` inside a task never lets the poll end, and would be refused for ever. So
    // the budget is refilled each time that the count of refusals wraps.
    if is_unlimited() || current_poll::count_refusal() == 0 {
        current_poll::set_budget(BUDGET - 1);
        return Poll::Ready(());
    }
    if may_overdraw && current_poll::overdraw() {
        return Poll::Ready(());
    }
    context::with_running(|core| core.map(|core| core.quantum().note_slow_poll(core)));
    current_poll::note(Events::PREEMPTED);
    waker::wake_for_yield(cx.waker());
    Poll::Pending
}

fn is_unlimited() -> bool {
    current_poll::key() == Key::NONE || current_poll::has(Events::UNCONSTRAINED)
}

/// A guard from [`poll_proceed`] that refunds its unit of the budget when it is dropped, unless the
/// operation made progress.
#[derive(Debug)]
#[must_use = "dropping this refunds the budget"]
pub struct RestoreOnPending(Cell<bool>);

impl RestoreOnPending {
    /// Records that the operation made progress, so that the unit is not refunded.
    #[inline]
    pub fn made_progress(&self) {
        self.0.set(false);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if self.0.get() {
            current_poll::set_budget(current_poll::budget().saturating_add(1));
        }
    }
}

/// Spends one unit of the budget, and first yields if none is left.
pub async fn consume_budget() {
    poll_fn(poll_consume).await;
}

/// Whether the next operation could spend the budget without yielding.
#[inline]
pub fn has_budget_remaining() -> bool {
    current_poll::budget() != 0 || is_unlimited() || current_poll::extra_budget() != 0
}

/// Makes `future` spend one unit of the budget when it completes, and first yield if none is left.
///
/// Wrap another crate's operation in it, so that a loop over a channel that is always ready cannot
/// hold the thread.
///
/// # Cancel safety
/// It is as cancel safe as `future`, which is not polled while the budget is spent.
///
/// # Example
/// ```
/// use fred_executor::task::coop::cooperative;
/// use futures::StreamExt;
///
/// fred_executor::run(async {
///     let other = fred_executor::spawn(async {});
///     let mut endless = futures::stream::repeat(());
///     while !other.is_finished() {
///         cooperative(endless.next()).await;
///     }
/// });
/// ```
#[inline]
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { future }
}

pin_project_lite::pin_project! {
    /// The future of [`cooperative`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Coop<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let unit = ready!(poll_proceed(cx));
        let output = ready!(self.project().future.poll(cx));
        unit.made_progress();
        Poll::Ready(output)
    }
}

/// Lifts the [budget](crate::task::coop) for `future`, so that it is never made to yield for doing
/// many operations without a wait.
pub fn unconstrained<F>(future: F) -> Unconstrained<F> {
    Unconstrained { future }
}

pin_project_lite::pin_project! {
    /// The future of [`unconstrained`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are awaited"]
    pub struct Unconstrained<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        struct Restore(u32, Events);
        impl Drop for Restore {
            fn drop(&mut self) {
                current_poll::set_budget(self.0);
                current_poll::forget(Events::UNCONSTRAINED - self.1);
            }
        }

        let _restore = Restore(current_poll::budget(), current_poll::events());
        current_poll::note(Events::UNCONSTRAINED);
        self.project().future.poll(cx)
    }
}
