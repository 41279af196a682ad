//! The budget, which keeps a loop over operations that are always ready from holding the thread.
//!
//! A task may complete 128 such operations in one poll. The next returns `Pending`, and the task
//! goes behind the others. Locks, channels, sockets and timers spend the budget; joins and `try_`
//! forms do not. It is unlimited outside our polls and inside [`unconstrained`].

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::key::Key;
use crate::scheduler::turn::{self, BUDGET, Events, Turn};
use crate::scheduler::{Core, context, wake};

/// Spends one unit of the budget or, if none is left, wakes the task and returns `Pending`.
///
/// Call it first in a primitive's `poll`. The unit is refunded unless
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

/// As [`poll_proceed`], with no refund: for an operation that is known to be ready.
#[inline]
pub fn poll_consume(cx: &mut Context<'_>) -> Poll<()> {
    match turn::with(|turn| {
        turn.budget
            .get()
            .checked_sub(1)
            .map(|left| turn.budget.set(left))
    }) {
        Some(()) => Poll::Ready(()),
        None => poll_exhausted(cx),
    }
}

#[cold]
fn poll_exhausted(cx: &mut Context<'_>) -> Poll<()> {
    let proceeds = turn::with(|turn| {
        let proceeds = is_unlimited(turn) || is_spinning(turn);
        if proceeds {
            turn.budget.set(BUDGET - 1);
        }
        proceeds
    });
    if proceeds {
        return Poll::Ready(());
    }
    context::with_running(|core| core.map(Core::catch_up));
    wake::wake_soon(cx.waker());
    Poll::Pending
}

fn is_unlimited(turn: &Turn) -> bool {
    turn::key() == Key::NONE || turn.events.get().contains(Events::UNCONSTRAINED)
}

/// Counts a refusal. A foreign `block_on` inside a task never lets the poll end, and would be
/// refused for ever, so every 65,536th refusal in one poll refills the budget.
fn is_spinning(turn: &Turn) -> bool {
    if !turn.events.get().contains(Events::REFUSED) {
        turn::note(Events::REFUSED);
        turn.refusals.set(0);
    }
    turn.refusals.update(|refusals| refusals.wrapping_add(1));
    turn.refusals.get() == 0
}

/// Refunds a unit of the budget when it is dropped, unless the operation made progress.
#[derive(Debug)]
#[must_use = "dropping this refunds the budget"]
pub struct RestoreOnPending(Cell<bool>);

impl RestoreOnPending {
    /// Keeps the unit spent.
    #[inline]
    pub fn made_progress(&self) {
        self.0.set(false);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if self.0.get() {
            turn::with(|turn| turn.budget.update(|budget| budget.saturating_add(1)));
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
    turn::with(|turn| turn.budget.get() != 0 || is_unlimited(turn))
}

/// Runs `future` with no budget, so that nothing in it yields for having been ready too often.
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
                turn::with(|turn| {
                    turn.budget.set(self.0);
                    turn.events
                        .update(|events| events.difference(Events::UNCONSTRAINED) | self.1);
                });
            }
        }

        let _restore = turn::with(|turn| {
            Restore(turn.budget.get(), turn.events.get() & Events::UNCONSTRAINED)
        });
        turn::note(Events::UNCONSTRAINED);
        self.project().future.poll(cx)
    }
}
