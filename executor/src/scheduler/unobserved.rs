//! The rule for a failure that nobody reads.

use super::{Core, Mode};
use crate::error::RunError;
use crate::join_error::JoinError;

/// What a panic does when no one reads it from its task's handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPanic {
    /// End the run with that panic, so that no failure is lost.
    #[default]
    Stop,
    /// Carry on, as a server should. The panic hook has already printed the message.
    Continue,
}

impl OnPanic {
    /// With no run left to stop, the only place for the failure is the caller.
    pub(crate) fn apply_without_executor(self, error: JoinError) {
        if !error.must_be_read() {
            return;
        }
        if self == Self::Stop && !std::thread::panicking() {
            error.raise();
        }
        error.print_if_unprinted();
    }
}

impl Core {
    /// Raises Error for a result that nobody will read, unless it is a mere cancellation.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if self.mode.get() == Mode::Gone {
            return self.settings.on_panic.apply_without_executor(error);
        }
        if !error.must_be_read() {
            return;
        }
        let untaken = match self.supervisor() {
            Some(supervisor) => supervisor.take_error(self, error),
            None => Err(error),
        };
        if let Err(error) = untaken {
            self.apply_panic_rule(error);
        }
    }

    /// Does what `on_unobserved_panic` says, whatever the Error handler is.
    pub fn apply_panic_rule(&self, error: JoinError) {
        match self.settings.on_panic {
            OnPanic::Stop => self.report_fault(RunError::from_unobserved(error)),
            OnPanic::Continue => error.print_if_unprinted(),
        }
    }

    /// Cancels the aborted tasks and delivers errors, until neither leads to more of the other.
    pub(super) fn reap_and_report(&self) {
        self.reap();
        while self
            .supervisor()
            .is_some_and(|supervisor| supervisor.flush_errors(self))
        {
            self.reap();
        }
    }
}
