//! A pool task's result, and what becomes of one that nobody reads.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::task::{CompactOrigin, Metadata, PoolRef};
use crate::backlog;
use crate::join_error::{JoinError, Payload};

/// This is async-task's handle to a task.
pub(super) type RawHandle<T> = async_task::Task<Outcome<T>, Metadata>;

/// A task's result. Dropped unread, it follows the pool's rule for panics.
pub(super) struct Outcome<T> {
    /// `dispose` drops both fields, so that a result with no destructor is dropped with one test.
    result: ManuallyDrop<Option<Result<T, JoinError>>>,
    /// This is `None` if the result has no destructor and is no error.
    reporter: ManuallyDrop<Option<Reporter>>,
    /// This is [`dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    dispose: fn(&mut Self),
}

/// Tells the pool of a failure that comes to light when a result is dropped unread.
struct Reporter(PoolRef, CompactOrigin);

impl Reporter {
    fn report(&self, panic: Payload) {
        let error = JoinError::new(self.1.expand(), Some(panic));
        self.0.report_unobserved(error);
    }
}

impl<T> Outcome<T> {
    #[inline(always)]
    pub fn new(
        result: Result<T, JoinError>,
        pool: &PoolRef,
        origin: impl FnOnce() -> CompactOrigin,
    ) -> Self
    where
        T: 'static,
    {
        let may_fail = mem::needs_drop::<T>() || result.is_err();
        Self {
            reporter: ManuallyDrop::new(may_fail.then(|| Reporter(pool.clone(), origin()))),
            result: ManuallyDrop::new(Some(result)),
            dispose,
        }
    }

    /// This reads in place, since copying the whole outcome would wait for the stores that made it.
    #[inline(always)]
    pub fn read(&mut self) -> Result<T, JoinError> {
        self.result.take().expect("a result is read once")
    }
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        if self.reporter.is_some() {
            (self.dispose)(self);
        }
    }
}

fn dispose<T: 'static>(outcome: &mut Outcome<T>) {
    if let (Some(result), Some(reporter)) = (outcome.result.take(), outcome.reporter.take()) {
        backlog::dispose(result, reporter);
    }
}

impl<T> backlog::Witness<Result<T, JoinError>> for Reporter {
    fn drop_unread(&self, result: Result<T, JoinError>) {
        match result.map(|value| catch_unwind(AssertUnwindSafe(|| drop(value)))) {
            Ok(dropped) => dropped.unwrap_or_else(|panic| self.report(panic)),
            Err(error) => self.0.report_unobserved(error),
        }
    }

    /// This must not unwind, because async-task would then abort the process.
    fn chain_panicked(&self, panic: Payload) {
        self.report(panic);
    }
}
