//! A pool task's result, and what becomes of one that nobody reads.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::job::Label;
use super::shared::Home;
use super::worker::Worker;
use crate::backlog;
use crate::join_error::{JoinError, Payload};

/// A task's result. Dropped unread, it follows the pool's rule for panics.
pub(super) struct Outcome<T> {
    /// `dispose` drops both fields, so that a result with no destructor is dropped with one test.
    result: ManuallyDrop<Option<Result<T, JoinError>>>,
    /// This is `None` if the result has no destructor and is no error.
    witness: ManuallyDrop<Option<Witness>>,
    /// [`dispose`], which needs a `T: 'static` that `Drop` cannot ask for.
    dispose: fn(&mut Self),
}

/// Who hears of a failure, and of whose.
struct Witness {
    home: Home,
    label: Label,
}

impl<T> Outcome<T> {
    #[inline(always)]
    pub fn new(result: Result<T, JoinError>, worker: &Worker) -> Self
    where
        T: 'static,
    {
        worker.count_end(result.as_ref().is_err_and(JoinError::is_cancelled));
        let may_fail = mem::needs_drop::<T>() || result.is_err();
        Self {
            witness: ManuallyDrop::new(may_fail.then(|| Witness {
                home: worker.home.clone(),
                label: worker.current.label(),
            })),
            result: ManuallyDrop::new(Some(result)),
            dispose,
        }
    }

    /// It reads in place, as a copy of the whole would stall on the stores that have just made it.
    #[inline(always)]
    pub fn read(&mut self) -> Result<T, JoinError> {
        self.result.take().expect("a result is read once")
    }
}

impl<T> Drop for Outcome<T> {
    #[inline]
    fn drop(&mut self) {
        if self.witness.is_some() {
            (self.dispose)(self);
        }
    }
}

fn dispose<T: 'static>(outcome: &mut Outcome<T>) {
    if let (Some(result), Some(witness)) = (outcome.result.take(), outcome.witness.take()) {
        backlog::dispose(result, witness);
    }
}

impl<T> backlog::Witness<Result<T, JoinError>> for Witness {
    fn drop_unread(&self, result: Result<T, JoinError>) {
        match result {
            Ok(value) => catch_unwind(AssertUnwindSafe(|| drop(value)))
                .unwrap_or_else(|panic| self.report(panic)),
            Err(error) => self.home.pool().report_unobserved(error),
        }
    }

    /// It must not unwind from here, as on a worker that would abort.
    fn chain_panicked(&self, panic: Payload) {
        self.report(panic);
    }
}

impl Witness {
    fn report(&self, panic: Payload) {
        let error = JoinError::new(self.label.origin(), Some(panic));
        self.home.pool().report_unobserved(error);
    }
}
