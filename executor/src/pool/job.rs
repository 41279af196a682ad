//! A pool task: what it is known by, and the wrappers around its future and its result.
//!
//! async-task aborts the process if a destructor panics, so the wrappers let no panic through. Nor
//! does it let a future read its task's metadata, so the worker copies that out before each poll.

use std::any::type_name;
use std::mem;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::{Context, Poll};

use async_task::{Runnable, WithInfo};

use super::shared::Home;
use super::worker::{self, Worker};
use crate::join_error::{JoinError, Origin, Payload, discard, drop_quietly};
use crate::key::Id;
use crate::scheduler::Exit;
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
    /// Makes the task's shared priority the running task's. True if it has fallen since the task
    /// was queued, which must then wait its new turn.
    #[cold]
    fn lend_priority(&self, worker: &Worker) -> bool {
        worker
            .running
            .shared_priority
            .replace(self.priority.clone());
        worker.running.priority() < worker.running.queued_at.get()
    }

    #[inline(never)]
    fn suspend(&mut self, worker: &Worker, cx: &mut Context<'_>) {
        worker.running.is_first_poll.set(self.place == Place::NONE);
        if self.place == Place::NONE {
            self.station = worker.index() as u16;
            self.place = worker.station().suspended().insert(cx.waker().clone());
        }
        let running = &worker.running;
        if running.shared_priority.borrow().is_some() {
            let priority = running.priority();
            self.priority = running.shared_priority.take();
            if priority != running.queued_at.get() {
                // Only a task that is being queued can have its metadata changed.
                running.new_priority.set(Some(priority));
                cx.waker().wake_by_ref();
            }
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

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        worker::with(|worker| {
            let worker = worker.expect("only workers run pool tasks");
            let mut future = this.future;
            if worker.running.must_cancel.get() {
                return Poll::Ready(end_early(worker, future, this.trace, Ending::Cancel));
            }
            worker.check_for_missed_abort(cx);
            if this.trace.priority.is_some() && this.trace.lend_priority(worker) {
                this.trace.suspend(worker, cx);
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
            let ending = match (polled, worker.core.take_exit()) {
                (Ok(()), None) => {
                    let Some(value) = output else {
                        this.trace.suspend(worker, cx);
                        return Poll::Pending;
                    };
                    this.trace.end(worker);
                    return Poll::Ready(Outcome::new(Ok(value), worker));
                }
                (Ok(()), Some(exit)) => Ending::Exit(exit),
                (Err(panic), exit) => {
                    drop_quietly(exit);
                    Ending::Panic(panic)
                }
            };
            let ending = ending.after(|| drop(output));
            Poll::Ready(end_early(worker, future, this.trace, ending))
        })
    }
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

#[inline(never)]
fn end_early<F: Future<Output: 'static>>(
    worker: &Worker,
    mut future: Pin<&mut Option<F>>,
    trace: &mut Trace,
    ending: Ending,
) -> Outcome<F::Output> {
    let ending = ending.after(|| future.set(None));
    trace.end(worker);
    let result = ending.into_result(|| worker.running.label().origin());
    Outcome::new(result, worker)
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
            witness: may_fail.then(|| (worker.home.clone(), worker.running.label())),
            result: Some(result),
        }
    }

    #[inline]
    pub fn read(mut self) -> Result<T, JoinError> {
        self.result.take().expect("only this call takes the result")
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
