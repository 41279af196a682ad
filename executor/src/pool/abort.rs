//! Aborting a pool task without its join handle.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};

use super::job::Claim;
use super::outcome::Outcome;
use crate::poison::IgnorePoison;
use crate::task::Id;

/// Aborts a pool task from any thread. It cannot read the result, and dropping it does nothing.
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
    id: Id,
    /// This is `None` if the task had ended before the handle was made.
    task: Option<Arc<dyn Abortable>>,
}

impl AbortHandle {
    pub(super) fn new<T: Send + 'static>(id: Id, task: Option<Arc<SharedTask<T>>>) -> Self {
        let task = task.map(|task| task as Arc<dyn Abortable>);
        Self { id, task }
    }

    /// As [`JoinHandle::abort`](super::JoinHandle::abort).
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

/// A [`SharedTask`] without the type of its result.
trait Abortable: Send + Sync + std::panic::RefUnwindSafe {
    fn abort(&self);
    fn is_finished(&self) -> bool;
}

/// The one handle that async-task gives to a task, shared by a join handle and its abort handles.
pub(super) struct SharedTask<T> {
    state: Mutex<State<T>>,
    /// This is [`detach`], which needs bounds on `T` that a join handle's `Drop` cannot ask for.
    detach: fn(Arc<Self>),
    /// This is [`Self::poll_now`]. A second direct call of async-task's `poll` would keep that from
    /// being inlined into every join handle.
    poll: fn(&Self, &mut Context<'_>) -> Poll<Outcome<T>>,
}

struct State<T> {
    /// This is taken out for each poll, which may run a waker, and is not put back after the last.
    task: Option<(Claim<T>, Waker)>,
    is_finished: bool,
    /// Whether `abort` was called while the task was taken out.
    missed_abort: bool,
}

impl<T> SharedTask<T> {
    pub fn new(claim: Claim<T>, waker: Waker) -> Arc<Self>
    where
        T: Send + 'static,
    {
        Arc::new(Self {
            state: Mutex::new(State {
                task: Some((claim, waker)),
                is_finished: false,
                missed_abort: false,
            }),
            detach,
            poll: Self::poll_now,
        })
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().ignore_poison()
    }

    /// Calls `act` with async-task's handle and the task's waker, unless the result has been taken.
    pub fn with_claim<R>(&self, act: impl FnOnce(&Claim<T>, &Waker) -> R) -> Option<R> {
        self.state()
            .task
            .as_ref()
            .map(|(claim, waker)| act(claim, waker))
    }

    /// Polls for the result. If another call is in progress, that one gets it.
    pub fn poll(&self, cx: &mut Context<'_>) -> Poll<Outcome<T>> {
        (self.poll)(self, cx)
    }

    fn poll_now(&self, cx: &mut Context<'_>) -> Poll<Outcome<T>> {
        let Some((mut claim, waker)) = self.state().task.take() else {
            return Poll::Pending;
        };
        loop {
            let polled = Pin::new(&mut claim).poll(cx);
            let mut state = self.state();
            if polled.is_ready() {
                state.is_finished = true;
                return polled;
            }
            if !claim.is_finished() {
                if mem::take(&mut state.missed_abort) {
                    super::job::abort(&claim, &waker);
                }
                state.task = Some((claim, waker));
                return Poll::Pending;
            }
        }
    }

    /// Has the result dropped as soon as there is one, however long the abort handles live.
    pub fn detach(self: Arc<Self>) {
        (self.detach)(self);
    }
}

fn detach<T: Send + 'static>(task: Arc<SharedTask<T>>) {
    drop(task.poll(&mut Context::from_waker(&Arc::clone(&task).into())));
}

/// A detached task wakes its own `SharedTask` when it ends, which then drops the result.
impl<T: Send + 'static> Wake for SharedTask<T> {
    fn wake(self: Arc<Self>) {
        detach(self);
    }
}

impl<T: Send> Abortable for SharedTask<T> {
    fn abort(&self) {
        let mut state = self.state();
        match &state.task {
            Some((claim, waker)) => super::job::abort(claim, waker),
            None => state.missed_abort = true,
        }
    }

    fn is_finished(&self) -> bool {
        let mut state = self.state();
        state.is_finished |= state.task.iter().any(|(claim, _)| claim.is_finished());
        state.is_finished
    }
}
