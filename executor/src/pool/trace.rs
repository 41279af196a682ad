//! Events for the `tracing` feature. Without it, they compile to nothing.
#![cfg_attr(not(feature = "tracing"), allow(unused_variables))]

use super::job::Meta;
use super::worker::Worker;

pub(super) fn worker(worker: usize, what: &'static str) {
    #[cfg(feature = "tracing")]
    tracing::debug!(target: "fred_executor::pool", worker, "{what}");
}

/// `worker` is about to poll or cancel a task.
#[inline(always)]
pub(super) fn run(worker: &Worker, task: &Meta) {
    #[cfg(feature = "tracing")]
    if crate::scheduler::trace::is_on() {
        tracing::trace!(
            target: "fred_executor::pool",
            {
                worker = worker.index(),
                task.id = task.label.id.as_u64(),
                task.name = task.label.name.as_ref().map(|name| &**name.0),
                task.priority = task.priority(),
            },
            "{}",
            if worker.current.has(super::current::Notes::CANCEL) { "cancel" } else { "poll" },
        );
    }
}
