//! Locks that ignore poisoning.

use std::sync::{LockResult, PoisonError};

/// No lock here guards state that a panic could leave half changed. It extends the result and not
/// the lock, so that it serves condition variables and loom's locks too.
pub(crate) trait IgnorePoison<T> {
    fn ignore_poison(self) -> T;
}

impl<T> IgnorePoison<T> for LockResult<T> {
    #[inline]
    fn ignore_poison(self) -> T {
        self.unwrap_or_else(PoisonError::into_inner)
    }
}
