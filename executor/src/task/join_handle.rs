//! The handle that carries a task's result.

use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::{AbortHandle, AbortOnDrop, Id, JoinError};
use crate::base::Flags;
use crate::raw::{OutputRef, TaskRef};
use crate::scheduler::{Core, Joiner};
use crate::wait::{Wakeup, current_poll, waker};

/// A handle to a spawned task. Await it for the task's result.
///
/// Dropping it detaches the task, which runs on. If the task panics and nobody reads that here,
/// the run ends: see [`OnPanic`](crate::OnPanic). If by then the executor is gone, dropping the
/// handle prints the panic.
///
/// It may outlive its executor, and any executor on the same thread may await it.
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
///
/// # Example
/// ```
/// use fred_executor::{run, spawn};
///
/// run(async {
///     let stuck = spawn(std::future::pending::<()>());
///     stuck.abort();
///     assert!(stuck.await.unwrap_err().is_cancelled());
/// });
/// ```
pub struct JoinHandle<T>(OutputRef<T>);

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new(output: OutputRef<T>) -> Self {
        Self(output)
    }

    #[inline]
    pub(crate) fn task_ref(&self) -> &TaskRef {
        self.0.task()
    }

    pub(crate) fn core(&self) -> Rc<Core> {
        self.task_ref().owner()
    }

    /// Cancels the task, unless it has finished.
    ///
    /// The executor drops its future before the next poll of any task, whatever the policy, and
    /// never inside this call. A task that aborts itself runs on until its current poll returns.
    pub fn abort(&self) {
        if !self.is_finished() {
            abort(self.task_ref());
        }
    }

    /// A handle that can abort the task from any thread, but not take its result.
    pub fn abort_handle(&self) -> AbortHandle {
        let task = self.task_ref();
        Core::with_owner(task, |core| AbortHandle::new(core, task, None))
    }

    /// Makes dropping the handle abort the task instead of detaching it.
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop::new(self)
    }

    /// Whether the task has ended and its future has been dropped.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.task_ref().flags.any(Flags::DONE)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.task_ref().id
    }

    /// The result of a finished task.
    #[inline]
    #[track_caller]
    pub(crate) fn take_result(&self) -> Result<T, JoinError> {
        match self.0.has_output() {
            true => Ok(self.0.take_output()),
            false => Err(take_failure(self.task_ref())),
        }
    }
}

#[inline(never)]
fn abort(task: &TaskRef) {
    Core::with_owner(task, |core| core.abort(task.clone()));
}

#[cold]
fn take_failure(task: &TaskRef) -> JoinError {
    if task.flags.any(Flags::CANCELLED) {
        task.flags.remove(Flags::CANCELLED);
        return JoinError::new(
            Core::with_owner(task, |core| core.extras().identity(task)),
            None,
        );
    }
    task.take_failure()
        .expect("this `JoinHandle` has already given its result: await it only once")
}

/// Has `waker` woken when the task ends. It is a call, so that a handle's `poll` is small enough to
/// inline; and generic, as the caller's crate reaches thread-locals more cheaply than this one.
#[inline(never)]
fn join<T>(handle: &JoinHandle<T>, waker: &Waker) {
    let task = handle.task_ref();
    match waker::own_key(waker) {
        // A header has room only for the joiner's slot. Keeping that to older joiners lets a dump
        // tell the joiner from a task that takes its slot later, which is always younger.
        Some(key)
            if key.executor() == task.executor()
                && !task.flags.any(Flags::EXTRAS)
                && current_poll::id().map_or(0, Id::as_u64) < task.id.as_u64() =>
        {
            task.link.set(key.slot().0);
        }
        _ => join_through_extras(task, waker),
    }
}

#[inline(never)]
fn join_through_extras(task: &TaskRef, waker: &Waker) {
    let joiner = match (Wakeup::new(waker), current_poll::id()) {
        (Wakeup::Task(key), Some(id)) if key.executor() == task.executor() => {
            Joiner::Task(key.slot(), id)
        }
        (wakeup, _) => Joiner::Waker(wakeup),
    };
    // Cloning the waker ran foreign code, which may have run the task to its end.
    if task.flags.any(Flags::DONE) {
        waker.wake_by_ref();
    } else {
        Core::with_owner(task, |core| core.extras().set_joiner(task, Some(joiner)));
    }
}

#[inline(never)]
fn detach(task: &TaskRef) {
    if task.flags.any(Flags::DONE | Flags::EXTRAS) {
        Core::with_owner(task, |core| core.detach(task));
    } else {
        task.flags.insert(Flags::DETACHED);
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.is_finished() {
            return Poll::Ready(self.take_result());
        }
        join(&self, cx.waker());
        Poll::Pending
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let task = self.task_ref();
        let state = task.flags.get() & (Flags::DONE | Flags::EXTRAS);
        if state != Flags::DONE || !task.is_empty() {
            detach(task);
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .field("finished", &self.is_finished())
            .finish()
    }
}
