//! Spawning and joining tasks that borrow.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use super::{AbortHandle, Builder, Id, JoinError, JoinHandle, Task};
use crate::base::SpawnError;
use crate::raw::{NewTask, Owner, Scope, fits_in_block};
use crate::scheduler::{Core, context};

impl<'scope> Scope<'scope, '_> {
    /// Starts a task that may borrow whatever outlives the scope, and returns the handle to its
    /// result.
    ///
    /// The result may borrow too. So the task cannot call [`exit`](crate::exit): if it does, it
    /// fails with a panic.
    ///
    /// # Panics
    /// If the executor is at its [`max_tasks`](crate::Builder::max_tasks).
    #[inline(always)]
    #[track_caller]
    pub fn spawn<F>(&'scope self, future: F) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        let location = Location::caller();
        let is_quick = |core: &Core| self.is_in(core.storage()) && core.admits_quickly();
        if !context::with_running(|core| core.is_some_and(is_quick)) {
            return self.spawn_with_care(future);
        }
        // This is inlined, as copying a future that has just been written field by field stalls store forwarding.
        context::with_running(
            #[inline(always)]
            |core| {
                let core = core.expect("it was running a moment ago");
                self.start(core, future, core.new_task_at(location))
            },
        )
    }

    /// Starts a task that may borrow, or gives the future back if the executor is at its
    /// [`max_tasks`](crate::Builder::max_tasks).
    #[track_caller]
    pub fn try_spawn<F>(
        &'scope self,
        future: F,
    ) -> Result<ScopedJoinHandle<'scope, F::Output>, SpawnError<F>>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        let core = self.owner::<Core>();
        match core.admit() {
            Ok(new_task) => {
                let handle = self.start(&core, future, new_task);
                Builder::new().add_extras(&core, handle.0.task_ref());
                Ok(handle)
            }
            Err(refusal) => Err(SpawnError {
                future: Box::new(future),
                refusal,
            }),
        }
    }

    #[cold]
    #[track_caller]
    fn spawn_with_care<F>(&'scope self, future: F) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        Builder::new().spawn_scoped(self, future)
    }

    #[inline(always)]
    fn start<F>(
        &'scope self,
        core: &Core,
        future: F,
        new_task: NewTask,
    ) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        let output = if const { fits_in_block::<F>() } {
            core.spawn_scoped(self, future, new_task)
        } else {
            core.spawn_scoped(self, Box::pin(future), new_task)
        };
        ScopedJoinHandle(JoinHandle::new(output), PhantomData)
    }

    /// Aborts every task of this scope, as a search does at its first answer.
    ///
    /// The scope's body runs on, and so does any task that is spawned afterwards. The call takes
    /// time in proportion to all the executor's tasks, scoped or not.
    pub fn abort_all(&self) {
        self.owner::<Core>().abort_scoped();
    }

    /// Runs the scope's body, and then waits for its tasks.
    pub(crate) async fn run<T>(&'scope self, body: impl AsyncFnOnce(&'scope Self) -> T) -> T {
        let mut future = pin!(Some(body(self)));
        let output = future.as_mut().as_pin_mut().expect("it is set").await;
        // A plain `await` would leak the output if the finished future's destructor panicked.
        future.set(None);
        let core = self.owner::<Core>();
        let unfinished = &core.storage().unfinished_in_scope;
        // The body has counted until now, so that the end of each last task cost no attempt to wake it.
        unfinished.update(|count| count - 1);
        while unfinished.get() != 0 {
            core.host().scope_end().wait().await;
        }
        output
    }
}

impl Builder {
    /// Starts a task with these settings in `scope`, so that it may borrow. See [`Scope::spawn`].
    ///
    /// # Panics
    /// If the executor is at its [`max_tasks`](crate::Builder::max_tasks), or if the lane is
    /// another executor's.
    #[track_caller]
    pub fn spawn_scoped<'scope, F>(
        self,
        scope: &'scope Scope<'scope, '_>,
        future: F,
    ) -> ScopedJoinHandle<'scope, F::Output>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        let core = scope.owner::<Core>();
        let handle = scope.start(&core, future, self.configure(&core, core.admit_or_panic()));
        self.add_extras(&core, handle.0.task_ref());
        handle
    }
}

/// A handle to a scoped task. Await it for the task's result.
///
/// It is a [`JoinHandle`] that cannot leave its scope.
///
/// Dropping it detaches the task, and the scope still waits for that. A result that is unread when
/// the scope ends is dropped. A destructor that polls the handle after that finds the task cancelled.
///
/// # Cancel safety
/// Await `&mut handle` in a `select!`: if that loses, the result stays in the handle.
pub struct ScopedJoinHandle<'scope, T>(JoinHandle<T>, PhantomData<&'scope ()>);

impl<'scope, T> ScopedJoinHandle<'scope, T> {
    /// Cancels the task, unless it has finished.
    ///
    /// The executor drops the task's future later, never inside this call. See
    /// [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.abort();
    }

    /// A handle that can abort the task from any thread, but not take its result.
    ///
    /// It may outlive the scope, and then does nothing.
    pub fn abort_handle(&self) -> AbortHandle {
        self.0.abort_handle()
    }

    /// Makes dropping the handle abort the task instead of detaching it.
    pub fn abort_on_drop(self) -> ScopedAbortOnDrop<'scope, T> {
        ScopedAbortOnDrop(Some(self))
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.id()
    }

    /// The task that this handle joins.
    pub fn task(&self) -> Task {
        self.0.task()
    }
}

impl<T> Future for ScopedJoinHandle<'_, T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(cx)
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScopedJoinHandle").field(&self.0).finish()
    }
}

/// A [`ScopedJoinHandle`] that aborts its task when it is dropped.
#[derive(Debug)]
#[must_use = "dropping this aborts the task"]
pub struct ScopedAbortOnDrop<'scope, T>(Option<ScopedJoinHandle<'scope, T>>);

impl<'scope, T> ScopedAbortOnDrop<'scope, T> {
    /// Returns the plain handle, which does not abort the task when it is dropped.
    pub fn into_inner(mut self) -> ScopedJoinHandle<'scope, T> {
        self.0.take().expect("only this call takes the handle")
    }
}

impl<'scope, T> Deref for ScopedAbortOnDrop<'scope, T> {
    type Target = ScopedJoinHandle<'scope, T>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only `into_inner` takes the handle")
    }
}

impl<T> Future for ScopedAbortOnDrop<'_, T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.0.as_mut().expect("only `into_inner` takes the handle")).poll(cx)
    }
}

impl<T> Drop for ScopedAbortOnDrop<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.iter().for_each(ScopedJoinHandle::abort);
    }
}
