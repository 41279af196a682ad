//! Dropping unread results that came from another thread.
//!
//! A result may hold another task's handle, and so on. So that such a chain does not recurse, the
//! outermost drop works off the others in a loop.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::join_error::{Payload, keep_first};
use crate::raw::Scoped;

/// The results whose handles were dropped while another result was being dropped.
type Backlog = RefCell<Vec<Box<dyn FnOnce()>>>;

thread_local! {
    static BACKLOG: Scoped<Backlog> = const { Scoped::new() };
}

/// Whoever answers for a task's result when nobody reads it.
pub(crate) trait Witness<R>: 'static {
    fn drop_unread(&self, result: R);

    /// Takes the first panic of a chain that began with this witness's result.
    fn chain_panicked(&self, panic: Payload);
}

/// Has `witness` drop `result`: now, or else after the result that this thread is dropping.
pub(crate) fn dispose<R: 'static>(result: R, witness: impl Witness<R>) {
    Scoped::with(&BACKLOG, |backlog| match backlog {
        Some(backlog) => {
            let later = Box::new(move || witness.drop_unread(result));
            backlog.borrow_mut().push(later);
        }
        None => {
            if let Some(panic) = work_off(|| witness.drop_unread(result)) {
                witness.chain_panicked(panic);
            }
        }
    });
}

/// Does `first`, then all that it leaves in the backlog, and returns the earliest panic.
fn work_off(first: impl FnOnce()) -> Option<Payload> {
    let backlog = Backlog::default();
    let next = || backlog.borrow_mut().pop();
    let work = || {
        let mut panic = catch_unwind(AssertUnwindSafe(first)).err();
        while let Some(act) = next() {
            keep_first(&mut panic, catch_unwind(AssertUnwindSafe(act)));
        }
        panic
    };
    BACKLOG.with(|slot| slot.lend(&backlog, work))
}
