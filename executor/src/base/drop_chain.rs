//! Dropping unread results without recursion.
//!
//! A result may hold another task's handle, whose result holds a third's, and so on. So only the
//! outermost drop on a thread happens at once, and it then works off the others in a loop.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Identity, JoinError};

type Deferred = Vec<Box<dyn FnOnce()>>;

thread_local! {
    static IS_DROPPING: Cell<bool> = const { Cell::new(false) };
    // With no destructor it still works while other thread-locals drop. It is empty by then.
    static DEFERRED: ManuallyDrop<RefCell<Deferred>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// Calls `drop_result`, which must not unwind: now, or after the one that this thread is inside.
pub(crate) fn drop_in_order(drop_result: impl FnOnce() + 'static) {
    if IS_DROPPING.replace(true) {
        let later = Box::new(drop_result);
        return DEFERRED.with(|deferred| deferred.borrow_mut().push(later));
    }
    let outer = DEFERRED.with(|deferred| deferred.take());
    drop_result();
    while let Some(next) = DEFERRED.with(|deferred| deferred.borrow_mut().pop()) {
        next();
    }
    DEFERRED.with(|deferred| deferred.replace(outer));
    IS_DROPPING.set(false);
}

/// Drops a result that nobody will read, and returns the failure in it or in its destructor.
pub(crate) fn failure_in<T>(
    result: Result<T, JoinError>,
    identity: impl FnOnce() -> Identity,
) -> Option<JoinError> {
    match result.map(|value| catch_unwind(AssertUnwindSafe(|| drop(value)))) {
        Ok(dropped) => Some(JoinError::new(identity(), Some(dropped.err()?))),
        Err(error) => Some(error).filter(JoinError::must_be_read),
    }
}

/// While this lives, results are dropped at once again. A run inside a destructor may wait for that.
pub(crate) struct FreshDrops(bool);

impl FreshDrops {
    pub fn new() -> Self {
        Self(IS_DROPPING.replace(false))
    }
}

impl Drop for FreshDrops {
    fn drop(&mut self) {
        IS_DROPPING.set(self.0);
    }
}
