//! The wrapper around a pool task's future, which turns every way of ending into a result.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::current::PollFlags;
use super::shared::WorkerShared;
use super::task::{Metadata, Runnable};
use super::worker::{self, Worker};
use crate::base::{JoinError, Payload, TableIndex, drop_in_order, failure_in, keep_first};
use crate::raw::send_task::Body;
use crate::scheduler::hooks::Ending;
use crate::task::guest;
use crate::wait::{Events, current_poll};

/// A worker's table of suspended tasks keeps room for this many after a burst.
const SPARE_ENTRIES: usize = 4096;

pin_project_lite::pin_project! {
    /// This always runs to its end on a worker, since cancelling a task is one more poll of it.
    pub(super) struct Harness<F> {
        #[pin]
        future: Option<F>,
    }
}

impl<F> Harness<F> {
    #[inline(always)]
    pub fn new(future: F) -> Self {
        Self {
            future: Some(future),
        }
    }
}

impl<F: Future<Output: Send + 'static> + Send + 'static> Body<Metadata> for Harness<F> {
    type Output = Result<F::Output, JoinError>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, task: &Metadata, cx: &mut Context<'_>) -> Poll<Self::Output> {
        worker::with(
            #[inline(always)]
            |worker| {
                let worker = worker.expect("only workers run pool tasks");
                poll_task(worker, task, self.project().future, cx)
            },
        )
    }

    fn schedule(task: Runnable) {
        worker::schedule(task);
    }

    /// A result that nobody reads follows the pool's rule for panics.
    fn dispose(result: Self::Output, task: &Metadata) {
        if mem::needs_drop::<F::Output>() || result.is_err() {
            let (pool, identity) = (task.pool.clone(), task.identity());
            drop_in_order(move || {
                if let Some(error) = failure_in(result, || identity) {
                    pool.report_unobserved(error);
                }
            });
        }
    }
}

/// Lists a task that is suspending for the first time, so that shutdown can find it.
#[inline(never)]
fn list(worker: &Worker, task: &Metadata, waker: &Waker) {
    worker.current.set(PollFlags::FIRST_POLL);
    let entry = worker.shared.suspended().insert(waker.clone());
    task.set_listing(worker.index, entry);
}

#[inline]
fn unlist(worker: &Worker, task: &Metadata) {
    #[inline(never)]
    fn remove(owner: &WorkerShared, entry: TableIndex) {
        let mut suspended = owner.suspended();
        let _waker = suspended.remove(entry);
        // The table is trimmed here because the worker that owns it may never sleep, or never wake.
        suspended.trim(SPARE_ENTRIES);
    }
    if let Some((owner, entry)) = task.listing() {
        remove(&worker.pool.workers[owner], entry);
    }
}

#[inline(always)]
fn finish<T>(worker: &Worker, result: Result<T, JoinError>) -> Poll<Result<T, JoinError>> {
    let is_cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
    worker.shared.count_own(is_cancelled);
    Poll::Ready(result)
}

#[inline(always)]
fn poll_task<F: Future<Output: 'static>>(
    worker: &Worker,
    task: &Metadata,
    mut future: Pin<&mut Option<F>>,
    cx: &mut Context<'_>,
) -> Poll<Result<F::Output, JoinError>> {
    let current = &worker.current;
    // An abort since the task was picked has found it still queued, and so will not wake it again.
    let is_cancelled = || current.has(PollFlags::CANCEL) || task.is_aborted();
    if current.has(PollFlags::GUEST) || is_cancelled() {
        if guest::exit_if_failed() || is_cancelled() {
            return finish(worker, end_early(worker, task, future, Ok(()), None));
        }
        if current.is_demoted() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
    }
    let mut output = None;
    let polled = catch_unwind(AssertUnwindSafe(|| {
        let inner = future.as_mut().as_pin_mut();
        if let Poll::Ready(value) = inner.expect("it has not ended").poll(cx) {
            output = Some(value);
            future.set(None);
        }
    }));
    if polled.is_err() || current_poll::has(Events::EXITED) {
        return finish(worker, end_early(worker, task, future, polled, output));
    }
    let Some(value) = output else {
        if task.listing().is_none() {
            list(worker, task, cx.waker());
        }
        // An interrupt's handler may be told of this task between polls, too late to make a guest.
        if current.has(PollFlags::GUEST) || worker.executor().has_safe_point_hook() {
            current.keep_guest(task, cx.waker());
        }
        return Poll::Pending;
    };
    unlist(worker, task);
    worker.current.release_guest();
    finish(worker, Ok(value))
}

/// Ends a task that has panicked or exited, or else is being cancelled.
#[inline(never)]
fn end_early<F: Future<Output: 'static>>(
    worker: &Worker,
    task: &Metadata,
    mut future: Pin<&mut Option<F>>,
    polled: Result<(), Payload>,
    overruled: Option<F::Output>,
) -> Result<F::Output, JoinError> {
    let request = worker.executor().take_request();
    // A destructor may block, and other workers must not wait for it to leave their tables.
    unlist(worker, task);
    let mut panic = polled.err();
    let dropped = catch_unwind(AssertUnwindSafe(|| future.set(None)));
    keep_first(&mut panic, dropped);
    let dropped = catch_unwind(AssertUnwindSafe(|| drop(overruled)));
    keep_first(&mut panic, dropped);
    worker.current.release_guest();
    let identity = || task.identity();
    match Ending::decide(panic, request, None, identity) {
        Ending::Exit(exit) => exit.into_result(identity),
        Ending::Failed(error) => Err(error),
        Ending::Cancelled => Err(JoinError::new(identity(), None)),
    }
}
