//! Handles that cancel a task.

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Id, JoinError, JoinHandle};
use crate::base::TaskAddress;
use crate::raw::TaskRef;
use crate::scheduler::{Core, FinishedFlag, Joiner, context};

/// A handle that can abort a task from any thread, but cannot take its result.
///
/// Dropping it does nothing.
#[derive(Clone, Debug)]
pub struct AbortHandle {
    task: TaskAddress,
    finished: FinishedFlag,
}

impl AbortHandle {
    /// Also replaces the joiner of an unfinished task, if one is given.
    #[inline]
    pub(crate) fn new(core: &Core, task: &TaskRef, joiner: Option<Joiner>) -> Self {
        Self {
            task: core.address_of(task),
            finished: core.extras().finished_flag(core, task, joiner),
        }
    }

    /// Cancels the task, unless it has finished.
    ///
    /// The executor drops the task's future later, never inside this call. See
    /// [`JoinHandle::abort`].
    pub fn abort(&self) {
        if !self.is_finished() {
            context::with_task(self.task, Core::abort);
        }
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.finished.is_set()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.task.id
    }
}

/// A [`JoinHandle`] that aborts its task when it is dropped.
///
/// ```
/// use fred_executor::{run, spawn, stats, yield_now};
///
/// run(async {
///     drop(spawn(std::future::pending::<()>()).abort_on_drop());
///     yield_now().await;
///     assert_eq!(stats().live, 0);
/// });
/// ```
#[derive(Debug)]
#[must_use = "dropping this aborts the task"]
pub struct AbortOnDrop<T>(Option<JoinHandle<T>>);

impl<T> AbortOnDrop<T> {
    pub(super) fn new(handle: JoinHandle<T>) -> Self {
        Self(Some(handle))
    }

    /// Returns the plain handle, which does not abort the task when it is dropped.
    pub fn into_inner(mut self) -> JoinHandle<T> {
        self.0.take().expect("only this call takes the handle")
    }
}

impl<T> Deref for AbortOnDrop<T> {
    type Target = JoinHandle<T>;

    fn deref(&self) -> &JoinHandle<T> {
        self.0.as_ref().expect("only `into_inner` takes the handle")
    }
}

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.0.as_mut().expect("only `into_inner` takes the handle")).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(handle) = &self.0 {
            handle.abort();
        }
    }
}
