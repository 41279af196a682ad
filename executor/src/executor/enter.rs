//! Making an executor current outside its runs.

use std::fmt;

use super::Executor;
use crate::scheduler::context;

impl Executor {
    /// Makes this the current executor until the guard is dropped, so that code outside any task
    /// can call free functions such as [`spawn`](crate::spawn).
    ///
    /// ```
    /// let executor = fred_executor::Executor::new();
    /// let task = {
    ///     let _guard = executor.enter();
    ///     fred_executor::spawn(async { 1 })
    /// };
    /// assert_eq!(executor.block_on(task).unwrap(), 1);
    /// ```
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard {
            executor: self,
            entered: context::Entered::new(&self.core),
        }
    }
}

/// Keeps an executor current on this thread. See [`Executor::enter`].
///
/// Drop guards in the reverse of the order in which they were made, and hold none across an await.
///
/// # Panics
/// Dropping it panics while a newer guard is alive, or inside a run that began after it was made.
#[must_use = "the executor is current only until this guard is dropped"]
pub struct EnterGuard<'a> {
    executor: &'a Executor,
    entered: context::Entered,
}

impl Drop for EnterGuard<'_> {
    fn drop(&mut self) {
        // A timer that was armed meanwhile may be due before an idle `run_until` expects any.
        if self.executor.core.host().awaited_at().is_some() {
            self.executor.hooks().address().unpark();
        }
        assert!(
            !self.entered.is_covered() || std::thread::panicking(),
            "guards from `Executor::enter` were dropped out of order: drop the newest first, and none inside a run that began after it"
        );
    }
}

impl fmt::Debug for EnterGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EnterGuard").field(self.executor).finish()
    }
}
