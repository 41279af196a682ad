//! A pool task's result, and what becomes of one that nobody reads.

use std::mem::{self, ManuallyDrop};

use super::task::{CompactIdentity, Metadata, PoolRef};
use crate::base::{JoinError, drop_in_order, failure_in};

/// This is async-task's handle to a task.
pub(super) type RawHandle<T> = async_task::Task<Outcome<T>, Metadata>;

/// A task's result. Dropped unread, it follows the pool's rule for panics.
pub(super) struct Outcome<T> {
    /// `dispose` drops both fields, so that a result with no destructor is dropped with one test.
    result: ManuallyDrop<Option<Result<T, JoinError>>>,
    /// Who is told of a failure, and whose it is. It is `None` if the result can hide none.
    reporter: ManuallyDrop<Option<(PoolRef, CompactIdentity)>>,
    /// This is [`dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    dispose: fn(&mut Self),
}

impl<T> Outcome<T> {
    #[inline(always)]
    pub fn new(
        result: Result<T, JoinError>,
        pool: &PoolRef,
        identity: impl FnOnce() -> CompactIdentity,
    ) -> Self
    where
        T: 'static,
    {
        let may_fail = mem::needs_drop::<T>() || result.is_err();
        Self {
            reporter: ManuallyDrop::new(may_fail.then(|| (pool.clone(), identity()))),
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
    if let (Some(result), Some((pool, identity))) = (outcome.result.take(), outcome.reporter.take())
    {
        drop_in_order(move || {
            let failure = failure_in(result, || identity.expand());
            failure
                .into_iter()
                .for_each(|error| pool.report_unobserved(error));
        });
    }
}
