//! A borrow that a thread-local can hold: the running executor, reached with no count to adjust.

use std::cell::Cell;
use std::io::{self, Write};
use std::{process, ptr};

/// See rule 11.
pub(crate) struct ScopedLocal<T> {
    lent: Cell<*const T>,
    /// `lent`, or null.
    visible: Cell<*const T>,
}

impl<T> ScopedLocal<T> {
    pub const fn new() -> Self {
        Self {
            lent: Cell::new(ptr::null()),
            visible: Cell::new(ptr::null()),
        }
    }

    /// Lends `value` for as long as `body` runs.
    pub fn lend<R>(&self, value: &T, body: impl FnOnce() -> R) -> R {
        struct Restore<'a, T> {
            scoped: &'a ScopedLocal<T>,
            value: *const T,
            lent: *const T,
            visible: *const T,
        }
        impl<T> Drop for Restore<'_, T> {
            fn drop(&mut self) {
                if self.scoped.lent.replace(self.lent) != self.value {
                    runs_do_not_nest();
                }
                self.scoped.visible.set(self.visible);
            }
        }
        let _restore = Restore {
            scoped: self,
            value,
            lent: self.lent.replace(value),
            visible: self.visible.replace(value),
        };
        body()
    }

    /// Shows or hides the value that is lent, and tells whether it was shown.
    pub fn show(&self, shown: bool) -> bool {
        !self
            .visible
            .replace(if shown { self.lent.get() } else { ptr::null() })
            .is_null()
    }

    /// A copy for `with`, which need not run inside the thread-local's accessor.
    #[inline]
    fn pointer(&self) -> *const T {
        self.visible.get()
    }

    /// Calls `act` with the value that `local` has been lent, unless it is hidden.
    #[inline(always)]
    pub fn with<R>(
        local: &'static std::thread::LocalKey<Self>,
        act: impl FnOnce(Option<&T>) -> R,
    ) -> R {
        // Unlike `with`, `try_with` is inlined into other crates.
        let pointer = local.try_with(Self::pointer).unwrap_or(ptr::null());
        // SAFETY: rule 11: a `lend` further up this stack borrows the value, and outlasts `act`.
        act(unsafe { pointer.as_ref() })
    }
}

/// Going on, or even unwinding, would leave a pointer to a value that is gone.
#[cold]
fn runs_do_not_nest() -> ! {
    _ = writeln!(
        io::stderr(),
        "fred-executor: a run ended while a later one on its thread was unfinished: \
         do not switch stacks inside a run"
    );
    process::abort()
}
