//! A pool task: what it is known by, and the wrappers around its future and its result.
//!
//! async-task aborts the process if a destructor panics, so the wrappers let no panic through.

use std::any::type_name;
use std::mem;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::{Context, Poll};

use async_task::{Runnable, WithInfo};

use super::current::Notes;
use super::shared::Home;
use super::worker::{self, Worker};
use crate::join_error::{JoinError, Origin, Payload, discard, drop_quietly};
use crate::key::Id;
use crate::scheduler::Exit;
use crate::scheduler::turn::{self, Events};
use crate::table::Place;

/// A task that is ready to run.
pub(super) type Job = Runnable<Meta>;
/// The hold on a task's result.
pub(super) type Claim<T> = async_task::Task<Outcome<T>, Meta>;

/// A name behind a thin pointer, as few tasks have one.
#[derive(Clone, Debug)]
pub(super) struct Name(pub Arc<Box<str>>);

/// An [`Origin`] in less room.
#[derive(Clone)]
pub(super) struct Label {
    pub id: Id,
    pub name: Option<Name>,
    pub location: &'static Location<'static>,
}

impl Label {
    pub fn origin(&self) -> Origin {
        Origin {
            id: self.id,
            name: self.name.as_ref().map(|name| Arc::from(&**name.0)),
            location: self.location,
        }
    }
}

pub(super) struct Meta {
    pub home: Home,
    pub label: Label,
    priority: AtomicU8,
    aborted: AtomicBool,
}

impl Meta {
    #[inline]
    pub fn new(home: Home, label: Label, priority: u8) -> Self {
        Self {
            home,
            label,
            priority: AtomicU8::new(priority),
            aborted: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn priority(&self) -> u8 {
        self.priority.load(Relaxed)
    }

    pub fn set_priority(&self, priority: u8) {
        self.priority.store(priority, Relaxed);
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        self.aborted.load(Acquire)
    }

    /// Has the task cancelled in place of its next poll. Wake it next.
    pub fn abort(&self) {
        self.aborted.store(true, Release);
        self.home.pool().aborts.fetch_add(1, Release);
    }
}

#[inline(always)]
pub(super) fn create<F>(future: F, meta: Meta) -> (Job, Claim<F::Output>)
where
    F: Future<Output: Send> + Send + 'static,
{
    let harness = |_: &Meta| Harness {
        future: Some(future),
        trace: Trace::default(),
    };
    async_task::Builder::new()
        .metadata(meta)
        .spawn(harness, WithInfo(worker::schedule))
}

pin_project_lite::pin_project! {
    /// Always runs to its end, on a worker: cancelling a task is one more poll of this.
    struct Harness<F> {
        #[pin]
        future: Option<F>,
        trace: Trace,
    }
}

/// What a task has to remember once it has suspended.
struct Trace {
    /// Its entry in `Station::suspended`, or `NONE`.
    place: Place,
    station: u16,
    /// Shared with the values that `current` has given out.
    priority: Option<Arc<AtomicU8>>,
}

impl Default for Trace {
    #[inline]
    fn default() -> Self {
        Self {
            place: Place::NONE,
            station: 0,
            priority: None,
        }
    }
}

impl Trace {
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
                poll_task(worker, this.future, this.trace, cx)
            },
        )
    }
}

#[inline(always)]
fn poll_task<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    trace: &mut Trace,
    cx: &mut Context<'_>,
) -> Poll<Outcome<F::Output>> {
    let ended = |result| Poll::Ready(Outcome::new(result, worker));
    if worker.current.has(Notes::CANCEL) {
        return ended(end_early(worker, future, trace, Ok(()), None));
    }
    worker.check_for_missed_abort(cx);
    if trace.priority.is_some() && !trace.resume(worker, cx) {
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
        return ended(end_early(worker, future, trace, polled, output));
    }
    let Some(value) = output else {
        trace.suspend(worker, cx);
        return Poll::Pending;
    };
    trace.end(worker);
    Poll::Ready(Outcome::new(Ok(value), worker))
}

/// How a task ends, if not by returning.
enum Ending {
    Exit(Exit),
    Panic(Payload),
    Cancel,
}

impl Ending {
    /// Runs destructors, whose panic becomes the task's unless it has one.
    fn after(self, destroy: impl FnOnce()) -> Self {
        match (catch_unwind(AssertUnwindSafe(destroy)), self) {
            (Ok(()), ending) => ending,
            (Err(later), Self::Panic(first)) => {
                discard(later);
                Self::Panic(first)
            }
            (Err(panic), ending) => {
                drop_quietly(ending);
                Self::Panic(panic)
            }
        }
    }

    fn into_result<T: 'static>(self, origin: impl FnOnce() -> Origin) -> Result<T, JoinError> {
        let panic = match self {
            Self::Cancel => None,
            Self::Panic(panic) => Some(panic),
            Self::Exit(mut exit) => {
                if let Some(value) = exit.value.downcast_mut().and_then(Option::<T>::take) {
                    return Ok(value);
                }
                if let Some(doom) = exit.take_doom() {
                    return Err(doom.into_error(origin()));
                }
                // A real panic, so that the hook prints it like any other.
                let mismatch = catch_unwind(AssertUnwindSafe(|| exit.mismatch(type_name::<T>())));
                drop_quietly(exit);
                mismatch.err()
            }
        };
        Err(JoinError::new(origin(), panic))
    }
}

/// Ends a task that has panicked or exited, or else is being cancelled.
#[inline(never)]
fn end_early<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    trace: &mut Trace,
    polled: Result<(), Payload>,
    overruled: Option<F::Output>,
) -> Result<F::Output, JoinError> {
    let exit = worker.core.take_exit();
    let ending = match polled {
        Ok(()) => exit.map_or(Ending::Cancel, Ending::Exit),
        Err(panic) => {
            drop_quietly(exit);
            Ending::Panic(panic)
        }
    };
    let ending = ending.after(|| future.set(None)).after(|| drop(overruled));
    trace.end(worker);
    ending.into_result(|| worker.current.label().origin())
}

/// A task's result. Dropped unread, it follows the pool's rule for panics.
pub(super) struct Outcome<T> {
    result: Option<Result<T, JoinError>>,
    /// Who hears of a failure, and of whose. `None` if dropping the result cannot bring one to light.
    witness: Option<(Home, Label)>,
}

impl<T> Outcome<T> {
    #[inline(always)]
    fn new(result: Result<T, JoinError>, worker: &Worker) -> Self {
        worker.count_end(result.as_ref().is_err_and(JoinError::is_cancelled));
        let may_fail = mem::needs_drop::<T>() || result.is_err();
        Self {
            witness: may_fail.then(|| (worker.home.clone(), worker.current.label())),
            result: Some(result),
        }
    }

    /// It reads in place, as a copy of the whole would stall on the stores that have just made it.
    #[inline(always)]
    pub fn read(&mut self) -> Result<T, JoinError> {
        self.result.take().expect("a result is read once")
    }

    #[inline(never)]
    fn dispose(&mut self) {
        let (Some(result), Some((home, label))) = (self.result.take(), &self.witness) else {
            return;
        };
        let failure = result.and_then(|value| {
            catch_unwind(AssertUnwindSafe(|| drop(value)))
                .map_err(|panic| JoinError::new(label.origin(), Some(panic)))
        });
        if let Err(error) = failure {
            home.pool().report_unobserved(error);
        }
    }
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        if self.witness.is_some() && self.result.is_some() {
            self.dispose();
        }
    }
}
