//! What a remote handle knows of its executor.

use super::Address;
use crate::base::OnPanic;

/// One of these serves all that an executor's spawners send it, and another all its blocking jobs.
pub(crate) struct Origin {
    /// This executor is told of a failure that goes unread.
    pub executor: Address,
    pub on_panic: OnPanic,
    pub has_jobs: bool,
}
