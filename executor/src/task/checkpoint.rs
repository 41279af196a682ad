//! Where a long computation lets itself be interrupted.

use super::guest;
use super::yield_now::YieldIf;
use crate::scheduler::context;
use crate::wait::{Events, current_poll};

/// Lets other tasks run if this one has had the thread for long enough.
///
/// It yields only once the task has used up its [quantum](crate::Builder::quantum), which is 1 ms
/// by default. It also delivers any [interrupt](crate::interrupt) that is due.
///
/// Nothing can take the thread from a task, so call this in long loops. It is cheap: the first
/// checkpoint of a poll reads the clock to start the quantum, and most later ones only count down.
/// So if the work between checkpoints suddenly grows, the quantum can overrun by up to 256 of them.
/// Under another crate's executor it never yields.
///
/// ```
/// use fred_executor::{checkpoint, run, spawn};
///
/// run(async {
///     let other = spawn(async {});
///     while !other.is_finished() {
///         checkpoint().await;
///     }
/// });
/// ```
#[inline]
pub fn checkpoint() -> impl Future<Output = ()> + Send + Unpin {
    YieldIf::new(|| !current_poll::pass_checkpoint() && must_yield())
}

#[cold]
fn must_yield() -> bool {
    let yields = context::polling()
        .is_some_and(|core| core.quantum().checkpoint_yields(&core) | guest::exit_if_failed());
    if yields {
        current_poll::note(Events::PREEMPTED);
    }
    yields
}
