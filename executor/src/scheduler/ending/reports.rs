//! The errors and the request to stop that wait to end a run.

use std::cell::{Cell, RefCell};

use crate::base::{Failures, RunError};

#[derive(Default)]
pub(in crate::scheduler) struct Reports {
    /// Each of these ends one run.
    failures: RefCell<Failures>,
    is_stopped: Cell<bool>,
}

impl Reports {
    pub fn add(&self, error: RunError) {
        match error {
            RunError::Stopped => self.is_stopped.set(true),
            failure => self.failures.borrow_mut().push(failure),
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.borrow().is_empty()
    }

    pub fn ends_run(&self) -> bool {
        self.is_stopped.get() || self.has_failures()
    }

    /// The error that the run must end with now, if there is one.
    pub fn next(&self) -> Result<(), RunError> {
        match self.failures.borrow_mut().pop() {
            Some(failure) => Err(failure),
            None if self.is_stopped.take() => Err(RunError::Stopped),
            None => Ok(()),
        }
    }

    /// A request to stop lasts no longer than its run.
    pub fn forget_stop(&self) {
        self.is_stopped.set(false);
    }

    pub fn take_all(&self) -> Failures {
        self.failures.take()
    }
}
