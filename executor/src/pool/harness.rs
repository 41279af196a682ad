//! The wrapper around a pool task's future, which turns every way of ending into a result.
//!
//! async-task aborts the process if a destructor panics, so no panic gets through.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::current::Notes;
use super::outcome::Outcome;
use super::worker::{self, Worker};
use crate::join_error::{JoinError, Payload, drop_quietly, keep_first};
use crate::scheduler::turn::{self, Events};
use crate::table::Place;
use crate::task::guest;

/// A worker's table of suspended tasks keeps room for this many after a burst.
const SPARE_ENTRIES: usize = 4096;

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
}

impl Default for Record {
    #[inline]
    fn default() -> Self {
        Self {
            place: Place::NONE,
            station: 0,
        }
    }
}

impl Record {
    #[inline(always)]
    fn suspend(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        if self.place == Place::NONE {
            self.join_station(worker, cx);
        }
        // An interrupt's handler may be told of this task between polls, too late to make a guest.
        if worker.current.has(Notes::NEW_GUEST) || worker.core.supervisor.get().is_some() {
            keep_guest(worker, cx);
        }
    }

    #[inline(never)]
    fn join_station(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        worker.current.note(Notes::FIRST_POLL);
        self.station = worker.index() as u16;
        self.place = worker.station().suspended().insert(cx.waker().clone());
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
        let mut suspended = station.suspended();
        let _waker = suspended.remove(self.place);
        // The worker that owns the table may never sleep, or may never wake.
        suspended.trim(SPARE_ENTRIES);
    }
}

/// Gives the task a guest that can wake it.
#[cold]
fn keep_guest(worker: &Worker, cx: &mut Context<'_>) {
    let guest = worker.current.make_guest(&worker.changes);
    if worker.current.has(Notes::NEW_GUEST) {
        guest.set_waker(Some(cx.waker().clone()));
        // The task's metadata, where the guest must go, can be reached only as the task is queued.
        cx.waker().wake_by_ref();
    }
}

#[inline]
fn release_guest(worker: &Worker) {
    if worker.current.has(Notes::GUEST) {
        worker
            .current
            .guest()
            .inspect(|guest| guest.set_waker(None));
        worker.current.forget_guest();
    }
}

/// Whether the task must end without a poll, because it has been failed or is being cancelled.
#[cold]
fn must_end(worker: &Worker) -> bool {
    guest::exit_if_failed(&worker.core) || worker.current.has(Notes::CANCEL)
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
    if worker.current.has(Notes::CANCEL | Notes::GUEST) {
        if must_end(worker) {
            return ended(end_early(worker, future, record, Ok(()), None));
        }
        if worker.current.is_demoted() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
    }
    worker.check_for_missed_abort(cx);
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
    release_guest(worker);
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
    // A destructor may block, and other workers must not wait for it to leave their tables.
    record.end(worker);
    let mut panic = polled.err();
    keep_first(
        &mut panic,
        catch_unwind(AssertUnwindSafe(|| future.set(None))),
    );
    keep_first(
        &mut panic,
        catch_unwind(AssertUnwindSafe(|| drop(overruled))),
    );
    release_guest(worker);
    let origin = || worker.current.label().origin();
    match exit {
        Some(exit) if panic.is_none() => exit.into_result(origin),
        exit => {
            drop_quietly(exit);
            Err(JoinError::new(origin(), panic))
        }
    }
}
