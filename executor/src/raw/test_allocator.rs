//! The unit tests' global allocator, which can call back into the code that allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

type Hook = Option<Box<dyn FnOnce()>>;

thread_local! {
    // With no destructor, reaching it allocates nothing.
    static HOOK: ManuallyDrop<Cell<Hook>> = const { ManuallyDrop::new(Cell::new(None)) };
}

struct Hooked;

#[global_allocator]
static ALLOCATOR: Hooked = Hooked;

// SAFETY: rule 15 lets a hook call back in. It catches its own panic, and every request goes to
// `System` unchanged.
unsafe impl GlobalAlloc for Hooked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(hook) = HOOK.with(|hook| hook.take()) {
            hook();
        }
        // SAFETY: rule 15: the hook has returned, and the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: rule 15: no hook runs here, and the caller vouches that `System` gave `memory`.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Calls `outer`, and `inner` from within its first allocation.
pub(super) fn reenter<A, B: 'static>(
    outer: impl FnOnce() -> A,
    inner: impl FnOnce() -> B + 'static,
) -> (A, B) {
    let outcome = Rc::new(Cell::new(None));
    let slot = Rc::clone(&outcome);
    let hook = Box::new(move || slot.set(Some(catch_unwind(AssertUnwindSafe(inner)))));
    HOOK.with(|armed| armed.set(Some(hook)));
    let result = outer();
    (result, outcome.take().expect("it allocates").unwrap())
}
