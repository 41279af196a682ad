//! The wrapper around a pool task's future, which turns every way of ending into a result.
//!
//! async-task aborts the process if a destructor panics, so no panic gets through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::task::{Context, Poll};

use super::current::Notes;
use super::outcome::Outcome;
use super::worker::{self, Worker};
use crate::join_error::{JoinError, Payload, drop_quietly, keep_first};
use crate::scheduler::turn::{self, Events};
use crate::table::Place;

pin_project_lite::pin_project! {
    /// Always runs to its end, on a worker: cancelling a task is one more poll of this.
    pub(super) struct Harness<F> {
        #[pin]
        future: Option<F>,
        record: Record,
    }
}

impl<F> Harness<F> {
    #[inline(always)]
    pub fn new(future: F) -> Self {
        Self {
            future: Some(future),
            record: Record::default(),
        }
    }
}

/// What a task has to remember once it has suspended.
struct Record {
    /// Its entry in `Station::suspended`, or `NONE`.
    place: Place,
    station: u16,
    /// Shared with the values that `current` has given out.
    priority: Option<Arc<AtomicU8>>,
}

impl Default for Record {
    #[inline]
    fn default() -> Self {
        Self {
            place: Place::NONE,
            station: 0,
            priority: None,
        }
    }
}

impl Record {
    /// Whether the task may be polled. If its priority has fallen, it must wait its new turn.
    #[cold]
    fn resume(&mut self, worker: &Worker, cx: &mut Context<'_>) -> bool {
        worker.current.share_priority(self.priority.take());
        let has_fallen = worker.current.priority_change().is_lt();
        if has_fallen {
            self.suspend(worker, cx);
        }
        !has_fallen
    }

    #[inline(always)]
    fn suspend(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        if self.place == Place::NONE {
            self.join_station(worker, cx);
        }
        if worker.current.has(Notes::SHARED) {
            self.keep_priority(worker, cx);
        }
    }

    #[inline(never)]
    fn join_station(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        worker.current.note(Notes::FIRST_POLL);
        self.station = worker.index() as u16;
        self.place = worker.station().suspended().insert(cx.waker().clone());
    }

    #[cold]
    fn keep_priority(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        self.priority = Some(worker.current.share_priority(None));
        if worker.current.priority_change().is_ne() {
            // Only a task that is being queued can have its metadata changed.
            cx.waker().wake_by_ref();
        }
    }

    #[inline]
    fn end(&mut self, worker: &Worker) {
        if self.place != Place::NONE {
            self.leave_station(worker);
        }
    }

    #[inline(never)]
    fn leave_station(&self, worker: &Worker) {
        let station = &worker.pool().stations[usize::from(self.station)];
        let waker = station.suspended().remove(self.place);
        drop(waker);
    }
}

impl<F: Future<Output: 'static>> Future for Harness<F> {
    type Output = Outcome<F::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        worker::with(
            #[inline(always)]
            |worker| {
                let worker = worker.expect("only workers run pool tasks");
                poll_task(worker, this.future, this.record, cx)
            },
        )
    }
}

#[inline(always)]
fn poll_task<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    record: &mut Record,
    cx: &mut Context<'_>,
) -> Poll<Outcome<F::Output>> {
    let ended = |result| Poll::Ready(Outcome::new(result, worker));
    if worker.current.has(Notes::CANCEL) {
        return ended(end_early(worker, future, record, Ok(()), None));
    }
    worker.check_for_missed_abort(cx);
    if record.priority.is_some() && !record.resume(worker, cx) {
        return Poll::Pending;
    }
    let mut output = None;
    let polled = catch_unwind(AssertUnwindSafe(|| {
        let inner = future.as_mut().as_pin_mut();
        if let Poll::Ready(value) = inner.expect("it has not ended").poll(cx) {
            output = Some(value);
            future.set(None);
        }
    }));
    if polled.is_err() || turn::events().contains(Events::EXITED) {
        return ended(end_early(worker, future, record, polled, output));
    }
    let Some(value) = output else {
        record.suspend(worker, cx);
        return Poll::Pending;
    };
    record.end(worker);
    Poll::Ready(Outcome::new(Ok(value), worker))
}

/// Ends a task that has panicked or exited, or else is being cancelled.
#[inline(never)]
fn end_early<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    record: &mut Record,
    polled: Result<(), Payload>,
    overruled: Option<F::Output>,
) -> Result<F::Output, JoinError> {
    let exit = worker.core.take_exit();
    let mut panic = polled.err();
    keep_first(
        &mut panic,
        catch_unwind(AssertUnwindSafe(|| future.set(None))),
    );
    keep_first(
        &mut panic,
        catch_unwind(AssertUnwindSafe(|| drop(overruled))),
    );
    record.end(worker);
    let origin = || worker.current.label().origin();
    match exit {
        Some(exit) if panic.is_none() => exit.into_result(origin),
        exit => {
            drop_quietly(exit);
            Err(JoinError::new(origin(), panic))
        }
    }
}
