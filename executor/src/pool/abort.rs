//! Aborting a pool task without its join handle.

use std::panic::{AssertUnwindSafe, RefUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};

use super::outcome::{Outcome, RawHandle};
use super::task::PoolRef;
use crate::base::{Id, IgnorePoison};

/// A handle that can abort a pool task from any thread, but cannot take its result.
///
/// Dropping it does nothing.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().build()?;
/// let stuck = pool.spawn(std::future::pending::<()>());
/// let button = stuck.abort_handle();
/// std::thread::spawn(move || button.abort());
/// assert!(stuck.join().unwrap_err().is_cancelled());
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct AbortHandle {
    pub(super) id: Id,
    /// This is `None` if the task had ended before the handle was made.
    pub(super) task: Option<Arc<dyn Abortable>>,
}

impl AbortHandle {
    /// Cancels the task, unless it has finished.
    ///
    /// A worker drops the task's future later, never inside this call. See
    /// [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        self.task.iter().for_each(|task| task.abort());
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.task.iter().all(|task| task.is_finished())
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id)
            .field("finished", &self.is_finished())
            .finish()
    }
}

/// Has the task cancelled in place of its next poll, unless it has finished.
pub(super) fn abort<T>(handle: &RawHandle<T>, waker: &Waker) {
    if !handle.is_finished() {
        handle.metadata().abort();
        waker.wake_by_ref();
    }
}

/// A task, whatever the type of its result.
pub(super) trait Abortable: Send + Sync + RefUnwindSafe {
    fn abort(&self);
    fn is_finished(&self) -> bool;
}

/// A task that a join handle shares with abort handles. As a trait object, it spares the join handle
/// bounds on `T`, and adds no code to a program that makes no abort handle.
pub(super) trait SharedTask<T>: Abortable {
    fn pool(&self) -> &PoolRef;

    /// Polls for the result. If another call is in progress, that one gets it.
    fn poll(&self, cx: &mut Context<'_>) -> Poll<Outcome<T>>;

    /// Has the result dropped as soon as there is one, however long the abort handles live.
    fn detach(self: Arc<Self>);
}

pub(super) fn share<T: Send + 'static>(raw: RawHandle<T>, waker: Waker) -> Arc<dyn SharedTask<T>> {
    let pool = raw.metadata().pool.clone();
    let state = State {
        task: Some((raw, waker)),
        is_finished: false,
        missed_abort: false,
    };
    Arc::new(Locked(Mutex::new(state), AssertUnwindSafe(pool)))
}

/// async-task gives only one handle to a task, so those that share it take a lock.
struct Locked<T>(Mutex<State<T>>, AssertUnwindSafe<PoolRef>);

struct State<T> {
    /// This is taken out for each poll, which may run a waker, and is not put back after the last.
    task: Option<(RawHandle<T>, Waker)>,
    is_finished: bool,
    /// Whether `abort` was called while the task was taken out.
    missed_abort: bool,
}

impl<T: Send + 'static> SharedTask<T> for Locked<T> {
    fn pool(&self) -> &PoolRef {
        &self.1
    }

    fn poll(&self, cx: &mut Context<'_>) -> Poll<Outcome<T>> {
        let Some((mut raw, waker)) = self.0.lock().ignore_poison().task.take() else {
            return Poll::Pending;
        };
        loop {
            let polled = Pin::new(&mut raw).poll(cx);
            let mut state = self.0.lock().ignore_poison();
            if polled.is_ready() {
                state.is_finished = true;
                return polled;
            }
            if !raw.is_finished() {
                if mem::take(&mut state.missed_abort) {
                    abort(&raw, &waker);
                }
                state.task = Some((raw, waker));
                return Poll::Pending;
            }
        }
    }

    fn detach(self: Arc<Self>) {
        drop(self.poll(&mut Context::from_waker(&Arc::clone(&self).into())));
    }
}

/// A detached task wakes this when it ends, which then drops the result.
impl<T: Send + 'static> Wake for Locked<T> {
    fn wake(self: Arc<Self>) {
        self.detach();
    }
}

impl<T: Send> Abortable for Locked<T> {
    fn abort(&self) {
        let mut state = self.0.lock().ignore_poison();
        match &state.task {
            Some((raw, waker)) => abort(raw, waker),
            None => state.missed_abort = true,
        }
    }

    fn is_finished(&self) -> bool {
        let mut state = self.0.lock().ignore_poison();
        state.is_finished |= state.task.iter().any(|(raw, _)| raw.is_finished());
        state.is_finished
    }
}
