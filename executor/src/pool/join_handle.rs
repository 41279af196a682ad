//! A pool task's result.

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};

use super::abort::{AbortHandle, SharedTask};
use super::job::{self, Claim, Job};
use super::worker;
use crate::JoinError;
use crate::poison::IgnorePoison;
use crate::task::Id;

/// A future of the result of a pool task. It is `Send`, and any executor may await it.
///
/// Dropping it detaches the task. An unread panic follows the pool's
/// [`on_unobserved_panic`](super::Builder::on_unobserved_panic); once the pool is gone, the drop
/// prints it.
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().build()?;
/// let stuck = pool.spawn(std::future::pending::<()>());
/// stuck.abort();
/// assert!(fred_executor::run(stuck).unwrap_err().is_cancelled());
/// # std::io::Result::Ok(())
/// ```
pub struct JoinHandle<T> {
    id: Id,
    /// The lock lets `abort_handle` change the state. Awaiting and dropping do not take it.
    /// `release` drops the state, so a handle that has been awaited is dropped with one test.
    state: Mutex<ManuallyDrop<State<T>>>,
}

enum State<T> {
    Started(Claim<T>, Waker),
    /// Its result has been read, if this is `None`.
    Rare(Option<Rare<T>>),
}

/// These are apart from [`State`] so that they add nothing to its size.
enum Rare<T> {
    /// The task has abort handles.
    Shared(Arc<SharedTask<T>>),
    /// The pool had shut down, so the task never started.
    Refused(JoinError),
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(job: &Job, claim: Claim<T>) -> Self {
        Self {
            id: job.metadata().label.id,
            state: Mutex::new(ManuallyDrop::new(State::Started(claim, job.waker()))),
        }
    }

    pub(super) fn refused(error: JoinError) -> Self {
        Self {
            id: error.id(),
            state: Mutex::new(ManuallyDrop::new(State::Rare(Some(Rare::Refused(error))))),
        }
    }

    /// Cancels the task, unless it has finished.
    ///
    /// A worker soon drops its future, however low its priority is, and never inside this call. A
    /// task that is being polled runs on until it next suspends.
    pub fn abort(&self) {
        self.with_claim(job::abort);
    }

    /// A handle that aborts the task from any thread, also after this one has been dropped.
    pub fn abort_handle(&self) -> AbortHandle
    where
        T: Send + 'static,
    {
        let mut state = self.state.lock().ignore_poison();
        let rare = match mem::replace(&mut **state, State::Rare(None)) {
            State::Started(claim, waker) => Some(Rare::Shared(SharedTask::new(claim, waker))),
            State::Rare(rare) => rare,
        };
        let task = match &rare {
            Some(Rare::Shared(task)) => Some(Arc::clone(task)),
            _ => None,
        };
        **state = State::Rare(rare);
        AbortHandle::new(self.id, task)
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.with_claim(|claim, _| claim.is_finished()) != Some(false)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Blocks this thread until the task has finished.
    ///
    /// # Panics
    /// If it would block a worker of the task's own pool, which might be the only one left to run it.
    #[track_caller]
    pub fn join(mut self) -> Result<T, JoinError> {
        let would_block_its_pool = self.with_claim(|claim, _| {
            let pool = claim.metadata().home.pool();
            !claim.is_finished() && worker::with(|worker| worker.is_some_and(|it| it.is_in(pool)))
        });
        assert!(
            would_block_its_pool != Some(true),
            "`join` would block a worker of the pool that has to run the task: `.await` the \
             handle instead"
        );
        let parker = Arc::new(Parker::default());
        let waker = Waker::from(Arc::clone(&parker));
        loop {
            match Pin::new(&mut self).poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending => parker.park(),
            }
        }
    }

    /// Calls `act` with async-task's handle and the task's waker, unless the task is gone.
    fn with_claim<R>(&self, act: impl FnOnce(&Claim<T>, &Waker) -> R) -> Option<R> {
        match &**self.state.lock().ignore_poison() {
            State::Started(claim, waker) => Some(act(claim, waker)),
            State::Rare(Some(Rare::Shared(task))) => task.with_claim(act),
            State::Rare(_) => None,
        }
    }

    #[inline(always)]
    fn state_mut(&mut self) -> &mut State<T> {
        self.state.get_mut().ignore_poison()
    }

    /// Lets go of the task, which runs on.
    #[inline(always)]
    fn release(&mut self) {
        match mem::replace(self.state_mut(), State::Rare(None)) {
            State::Started(claim, waker) => {
                drop(waker);
                claim.detach();
            }
            State::Rare(rare) => release_rare(rare),
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let claim = match self.state_mut() {
            State::Started(claim, _) => claim,
            State::Rare(rare) => return poll_rare(rare, cx),
        };
        let result = match Pin::new(claim).poll(cx) {
            Poll::Ready(ref mut outcome) => outcome.read(),
            Poll::Pending => return Poll::Pending,
        };
        self.release();
        Poll::Ready(result)
    }
}

#[cold]
fn release_rare<T>(rare: Option<Rare<T>>) {
    if let Some(Rare::Shared(task)) = rare {
        task.detach();
    }
}

#[cold]
fn poll_rare<T>(rare: &mut Option<Rare<T>>, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
    let again = "this `JoinHandle` has already given its result: await it only once";
    match rare.take().expect(again) {
        Rare::Refused(error) => Poll::Ready(Err(error)),
        Rare::Shared(task) => {
            let polled = task.poll(cx).map(|mut outcome| outcome.read());
            *rare = polled.is_pending().then_some(Rare::Shared(task));
            polled
        }
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.state_mut(), State::Rare(None)) {
            self.release();
        }
    }
}

/// Blocks a thread until it is woken. Unlike `thread::park`, it takes no token from the caller.
#[derive(Default)]
struct Parker {
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Parker {
    fn park(&self) {
        let is_woken = self.is_woken.lock().ignore_poison();
        let waited = self
            .woken
            .wait_while(is_woken, |is_woken| !mem::take(is_woken));
        drop(waited);
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().ignore_poison() = true;
        self.woken.notify_one();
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
