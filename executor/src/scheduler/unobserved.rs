//! What becomes of a failure that nobody reads.

use super::{Core, Mode};
use crate::join_error::JoinError;

impl Core {
    /// Raises Error for a result that nobody will read, unless it is a mere cancellation.
    #[cold]
    pub fn report_unobserved(&self, error: JoinError) {
        if !error.must_be_read() {
            return;
        }
        let untaken = match self.supervisor() {
            Some(supervisor) if self.mode.get() != Mode::Gone => supervisor.take_error(self, error),
            _ => Err(error),
        };
        if let Err(error) = untaken {
            self.apply_panic_rule(error);
        }
    }

    /// Does what `on_unobserved_panic` says, whatever the Error handler is.
    pub fn apply_panic_rule(&self, error: JoinError) {
        if self.mode.get() == Mode::Gone {
            self.settings.on_panic.after_shutdown(error);
        } else if let Some(fault) = self.settings.on_panic.ends_run(error) {
            self.report_fault(fault);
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
