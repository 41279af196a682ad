//! Spending the budget on something that tasks queue for.
//!
//! A task that yields at a free lock can be overtaken. Reserving the lock while it yields is worse:
//! if the task then sets the future aside, as `select!` and `buffered` do, and asks for the lock
//! again, it deadlocks although nobody ever held the lock across an `await`. So the task overdraws
//! its budget instead, and yields at its next operation of another kind.

use std::cell::Cell;
use std::task::{Context, Poll};

use fred_executor::task::{Id, coop};
use fred_executor::{stats, try_current};

/// How many acquisitions one poll may make once its budget is spent. The limit keeps a loop that
/// does nothing else from holding the thread. It is small because identifying the poll is slow.
const OVERDRAFT: u32 = 2;

/// Identifies one poll of one task.
#[derive(Clone, Copy, PartialEq)]
struct PollId {
    task: Id,
    number: u64,
}

/// Spends a unit of the budget, or of the overdraft, to take a lock, permit or notification.
#[inline(always)]
pub(crate) fn poll_acquire(cx: &mut Context<'_>) -> Poll<()> {
    if !coop::has_budget_remaining() {
        return poll_overdraw(cx);
    }
    coop::poll_consume(cx)
}

#[cold]
fn poll_overdraw(cx: &mut Context<'_>) -> Poll<()> {
    thread_local!(static OVERDRAWN: Cell<Option<(PollId, u32)>> = const { Cell::new(None) });

    if let Some(task) = try_current() {
        let poll = PollId {
            task: task.id(),
            number: stats().polls,
        };
        let drawn = match OVERDRAWN.get() {
            Some((last, drawn)) if last == poll => drawn,
            _ => 0,
        };
        if drawn < OVERDRAFT {
            OVERDRAWN.set(Some((poll, drawn + 1)));
            return Poll::Ready(());
        }
    }
    coop::poll_consume(cx)
}
