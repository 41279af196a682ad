//! A group of tasks that ends with its owner.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use super::{AbortHandle, Id, JoinError, JoinHandle};
use crate::base::{Key, Table, TableIndex, Trim};
use crate::scheduler::{Collector, Core, Joiner, context};
use crate::wait::Wakeup;

/// A group of tasks whose results come back in the order in which they finish.
///
/// Dropping the set aborts its tasks. A panic that is left in it unread counts as unobserved: see
/// [`OnPanic`](crate::OnPanic).
///
/// ```
/// use fred_executor::{run, task::JoinSet};
///
/// run(async {
///     let mut set = JoinSet::new();
///     for number in 1..=4 {
///         set.spawn(async move { number * number });
///     }
///     let mut sum = 0;
///     while let Some(square) = set.join_next().await {
///         sum += square.unwrap();
///     }
///     assert_eq!(sum, 30);
/// });
/// ```
pub struct JoinSet<T> {
    handles: Table<JoinHandle<T>>,
    finished: Rc<Finished>,
}

#[derive(Default)]
struct Finished {
    indexes: RefCell<VecDeque<TableIndex>>,
    waiter: Cell<Option<Wakeup>>,
}

impl Collector for Finished {
    fn finished(&self, index: TableIndex) {
        self.indexes.borrow_mut().push_back(index);
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
    }

    fn waiter(&self) -> Option<Key> {
        let waiter = self.waiter.take();
        let key = waiter.as_ref().and_then(Wakeup::key);
        self.waiter.set(waiter);
        key
    }
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        Self {
            handles: Table::new(),
            finished: Rc::default(),
        }
    }

    /// How many tasks have not been joined, finished or not.
    pub fn len(&self) -> usize {
        self.handles.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
    }

    /// Starts a task on the current executor, and adds it to this set.
    ///
    /// # Panics
    /// Outside an executor, or if it is at its [`max_tasks`](crate::Builder::max_tasks).
    #[track_caller]
    pub fn spawn(&mut self, future: impl Future<Output = T> + 'static) -> AbortHandle
    where
        T: 'static,
    {
        let core = context::expect("JoinSet::spawn");
        self.add(
            &core,
            JoinHandle::new(core.spawn(future, core.admit_or_panic())),
        )
    }

    /// Adds a task that was spawned some other way: with a name, or into a lane.
    pub fn insert(&mut self, handle: JoinHandle<T>) -> AbortHandle {
        self.add(&handle.core(), handle)
    }

    fn add(&mut self, core: &Core, handle: JoinHandle<T>) -> AbortHandle {
        let index = self.handles.insert(handle);
        let handle = &self.handles[index];
        if handle.is_finished() {
            self.finished.finished(index);
        }
        let collector = Rc::clone(&self.finished);
        AbortHandle::new(
            core,
            handle.task_ref(),
            Some(Joiner::Collector(collector, index)),
        )
    }

    /// Waits for the next task to finish, and returns its result. Gives `None` if the set is empty.
    ///
    /// # Cancel safety
    /// Dropping the future loses no result.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Waits for the next task to finish, and returns its id with its output. Gives `None` if the
    /// set is empty.
    ///
    /// An error has the id too, in [`JoinError::id`].
    ///
    /// # Cancel safety
    /// Dropping the future loses no result.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// Takes the result of a task that has finished, without waiting. Gives `None` if none has.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        self.take_finished().map(|handle| handle.take_result())
    }

    /// Takes the id and the result of a task that has finished, without waiting. Gives `None` if
    /// none has.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        self.take_finished().map(result_with_id)
    }

    /// Polls for the result of the next task to finish. Gives `None` if the set is empty.
    ///
    /// Only the waker of the latest call is woken.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_finished(cx)
            .map(|handle| handle.map(|handle| handle.take_result()))
    }

    /// Polls for the id and the result of the next task to finish. Gives `None` if the set is
    /// empty.
    ///
    /// Only the waker of the latest call is woken.
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        self.poll_finished(cx)
            .map(|handle| handle.map(result_with_id))
    }

    fn take_finished(&mut self) -> Option<JoinHandle<T>> {
        let index = self.finished.indexes.borrow_mut().pop_front()?;
        let handle = self.handles.remove(index);
        if self.handles.trim(0) {
            self.finished.indexes.borrow_mut().trim(0);
        }
        Some(handle)
    }

    fn poll_finished(&mut self, cx: &mut Context<'_>) -> Poll<Option<JoinHandle<T>>> {
        if !self.is_empty() && self.finished.indexes.borrow().is_empty() {
            self.finished.waiter.set(Some(Wakeup::new(cx.waker())));
        }
        match self.take_finished() {
            None if !self.is_empty() => Poll::Pending,
            handle => Poll::Ready(handle),
        }
    }

    /// Waits for every task, and gives the results in the order in which they finished.
    ///
    /// # Panics
    /// If a task panics or is cancelled. The rest are then aborted.
    ///
    /// # Cancel safety
    /// Dropping the future drops the set and the results so far.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result.map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                Err(Err(error)) => {
                    panic!("{error}: to allow that, use `join_next`, not `join_all`")
                }
            }
        }
        outputs
    }

    /// Aborts every task. They stay in the set until they are joined.
    pub fn abort_all(&mut self) {
        self.handles.iter().for_each(|(_, handle)| handle.abort());
    }

    /// Aborts every task, and waits until all are dropped. Their results go unread.
    ///
    /// # Cancel safety
    /// If the future is dropped, the tasks that it has not waited for stay in the set, aborted.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while poll_fn(|cx| self.poll_finished(cx)).await.is_some() {}
    }

    /// Empties the set, and lets its tasks run on.
    pub fn detach_all(&mut self) {
        self.finished = Rc::default();
        drop(mem::take(&mut self.handles));
    }
}

fn result_with_id<T>(handle: JoinHandle<T>) -> Result<(Id, T), JoinError> {
    handle.take_result().map(|output| (handle.id(), output))
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        if !self.is_empty() {
            self.finished.waiter.take();
            self.abort_all();
        }
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Spawns each future.
impl<F: Future<Output: 'static> + 'static> Extend<F> for JoinSet<F::Output> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, futures: I) {
        for future in futures {
            self.spawn(future);
        }
    }
}

/// Spawns each future.
impl<F: Future<Output: 'static> + 'static> FromIterator<F> for JoinSet<F::Output> {
    fn from_iter<I: IntoIterator<Item = F>>(futures: I) -> Self {
        let mut set = Self::new();
        set.extend(futures);
        set
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}
