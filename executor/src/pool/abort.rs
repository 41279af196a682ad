//! Aborting a pool task without its join handle.

use std::fmt;

use super::task::Metadata;
use crate::base::Id;
use crate::raw::send_task::SendTask;

/// A handle that can abort a pool task from any thread, but cannot take its result.
///
/// Dropping it does nothing.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().build()?;
/// let stuck = pool.spawn(std::future::pending::<()>());
/// let button = stuck.abort_handle();
/// std::thread::spawn(move || button.abort());
/// assert!(stuck.join().unwrap_err().is_cancelled());
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct AbortHandle(pub(super) SendTask<Metadata>);

impl AbortHandle {
    /// Cancels the task, unless it has finished.
    ///
    /// A worker drops the task's future later, never inside this call. See
    /// [`JoinHandle::abort`](super::JoinHandle::abort).
    pub fn abort(&self) {
        abort(&self.0);
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.is_done()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.metadata().id
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id())
            .field("finished", &self.is_finished())
            .finish()
    }
}

/// Has the task cancelled in place of its next poll, unless it has finished.
pub(super) fn abort(task: &SendTask<Metadata>) {
    if !task.is_done() {
        task.metadata().abort();
        task.wake();
    }
}
