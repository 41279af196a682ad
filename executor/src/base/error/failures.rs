//! The rule for failures: each one is returned, attached to the one that is returned, or printed.
//!
//! No destructor panics with a failure, because in a thread-local that would abort the process.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::repeats::summarize;
use crate::base::{JoinError, RunError, discard};

/// What happens when a task panics and nobody reads that from its handle.
///
/// Choose with [`Builder::on_unobserved_panic`](crate::Builder::on_unobserved_panic).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// End the run with that panic. If no run is left to end, print it to standard error.
    #[default]
    Stop,
    /// Carry on, as a server should. The panic hook has already printed the message.
    Continue,
}

impl OnPanic {
    /// The error that an unread `error` ends the run with, if it does.
    pub(crate) fn ends_run(self, error: JoinError) -> Option<RunError> {
        match self {
            _ if !error.must_be_read() => None,
            Self::Stop => Some(RunError::from_unobserved(error)),
            Self::Continue => {
                print_unless_panic(&error);
                None
            }
        }
    }
}

/// Prints a failure that is about to be ignored, unless the panic hook has done so.
pub(crate) fn print_unless_panic(error: &JoinError) {
    if error.is_failed() || !error.others().is_empty() {
        print_failure(error);
    }
}

pub(crate) fn print_failure(error: impl std::fmt::Display) {
    // A closed standard error, or the `Display` of a user's error, may panic.
    catch_unwind(AssertUnwindSafe(|| eprintln!("fred-executor: {error}"))).unwrap_or_else(discard);
}

/// Errors that wait to be returned, oldest first. Those that are dropped instead are printed.
#[derive(Default)]
pub(crate) struct Failures(VecDeque<RunError>);

impl Failures {
    pub fn push(&mut self, error: RunError) {
        self.0.push_back(error);
    }

    pub fn pop(&mut self) -> Option<RunError> {
        self.0.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts `error` before the others.
    pub fn preceded_by(mut self, error: Option<RunError>) -> Self {
        error.into_iter().for_each(|error| self.0.push_front(error));
        self
    }

    /// The gravest error, with the others attached. A task's failure is graver than a deadlock,
    /// which it may have caused, and anything is graver than a request to stop.
    pub fn into_result(mut self) -> Result<(), RunError> {
        let gravity = |error: &RunError| match error {
            RunError::UnobservedPanic(_) | RunError::Failed(_) => 0,
            RunError::Deadlock(_) | RunError::FaultyPolicy(_) => 1,
            RunError::Stopped => 2,
        };
        let gravest = (0..self.0.len()).min_by_key(|&index| gravity(&self.0[index]));
        let Some(mut gravest) = gravest.and_then(|index| self.0.remove(index)) else {
            return Ok(());
        };
        if let RunError::UnobservedPanic(error) | RunError::Failed(error) = &mut gravest {
            error.attach(self.0.drain(..).filter(is_failure));
        }
        Err(gravest)
    }

    #[cold]
    fn print(&mut self) {
        self.0.retain(is_failure);
        let entries = summarize(None, self.0.make_contiguous());
        entries.into_iter().for_each(print_failure);
    }
}

impl Extend<RunError> for Failures {
    fn extend<I: IntoIterator<Item = RunError>>(&mut self, errors: I) {
        self.0.extend(errors);
    }
}

impl FromIterator<RunError> for Failures {
    fn from_iter<I: IntoIterator<Item = RunError>>(errors: I) -> Self {
        Self(errors.into_iter().collect())
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        if !self.is_empty() {
            self.print();
        }
    }
}

fn is_failure(error: &RunError) -> bool {
    !matches!(error, RunError::Stopped)
}
