//! The wrapper around a pool task's future, which turns every way of ending into a result.
//!
//! async-task aborts the process if a destructor panics, so no panic gets through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::current::PollFlags;
use super::outcome::Outcome;
use super::worker::{self, Worker};
use crate::base::{JoinError, Payload, TableIndex, keep_first};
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
        registration: Registration,
    }
}

impl<F> Harness<F> {
    #[inline(always)]
    pub fn new(future: F) -> Self {
        Self {
            future: Some(future),
            registration: Registration(0, TableIndex::NONE),
        }
    }
}

/// Names the worker and the entry under which a task is listed as suspended, once it has been.
struct Registration(u16, TableIndex);

impl Registration {
    #[inline(never)]
    fn add(&mut self, worker: &Worker, waker: &Waker) {
        worker.current.set(PollFlags::FIRST_POLL);
        let entry = worker.shared.suspended().insert(waker.clone());
        *self = Self(worker.index as u16, entry);
    }

    #[inline(never)]
    fn remove(&self, worker: &Worker) {
        let mut suspended = worker.pool.workers[usize::from(self.0)].suspended();
        let _waker = suspended.remove(self.1);
        // The table is trimmed here because the worker that owns it may never sleep, or never wake.
        suspended.trim(SPARE_ENTRIES);
    }
}

impl<F: Future<Output: 'static>> Future for Harness<F> {
    type Output = Outcome<F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        worker::with(
            #[inline(always)]
            |worker| poll_task(worker.expect("only workers run pool tasks"), self, cx),
        )
    }
}

#[inline(always)]
fn finish<T: 'static>(worker: &Worker, result: Result<T, JoinError>) -> Poll<Outcome<T>> {
    let is_cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
    worker.shared.count_own(is_cancelled);
    let identity = || worker.current.identity();
    Poll::Ready(Outcome::new(result, &worker.pool, identity))
}

#[inline(always)]
fn poll_task<F: Future<Output: 'static>>(
    worker: &Worker,
    task: Pin<&mut Harness<F>>,
    cx: &mut Context<'_>,
) -> Poll<Outcome<F::Output>> {
    let (current, task) = (&worker.current, task.project());
    let (mut future, registration) = (task.future, task.registration);
    if current.has(PollFlags::CANCEL | PollFlags::GUEST) {
        if guest::exit_if_failed() || current.has(PollFlags::CANCEL) {
            return finish(
                worker,
                end_early(worker, future, registration, Ok(()), None),
            );
        }
        if current.is_demoted() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
    }
    if current.may_have_missed_abort() {
        cx.waker().wake_by_ref();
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
        return finish(
            worker,
            end_early(worker, future, registration, polled, output),
        );
    }
    let Some(value) = output else {
        if registration.1 == TableIndex::NONE {
            registration.add(worker, cx.waker());
        }
        // An interrupt's handler may be told of this task between polls, too late to make a guest.
        if current.has(PollFlags::NEW_GUEST) || worker.executor().has_safe_point_hook() {
            current.keep_guest(cx.waker());
        }
        return Poll::Pending;
    };
    if registration.1 != TableIndex::NONE {
        registration.remove(worker);
    }
    worker.current.release_guest();
    finish(worker, Ok(value))
}

/// Ends a task that has panicked or exited, or else is being cancelled.
#[inline(never)]
fn end_early<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    registration: &mut Registration,
    polled: Result<(), Payload>,
    overruled: Option<F::Output>,
) -> Result<F::Output, JoinError> {
    let request = worker.executor().take_request();
    // A destructor may block, and other workers must not wait for it to leave their tables.
    if registration.1 != TableIndex::NONE {
        registration.remove(worker);
    }
    let mut panic = polled.err();
    let dropped = catch_unwind(AssertUnwindSafe(|| future.set(None)));
    keep_first(&mut panic, dropped);
    let dropped = catch_unwind(AssertUnwindSafe(|| drop(overruled)));
    keep_first(&mut panic, dropped);
    worker.current.release_guest();
    let identity = || worker.current.identity().expand();
    match Ending::decide(panic, request, None, identity) {
        Ending::Exit(exit) => exit.into_result(identity),
        Ending::Failed(error) => Err(error),
        Ending::Cancelled => Err(JoinError::new(identity(), None)),
    }
}
