//! Tasks that borrow. The data that they borrow is on the heap, and their destructors read it, so
//! that AddressSanitizer sees any that outlives its scope.

mod destructors;
mod ending;
mod handles;
mod nesting;
mod panics;
mod spawning;

use std::cell::Cell;
use std::sync::Mutex;
use std::thread;

use crate::support::on_drop;

/// As `mem::forget`, but the leak checker can still reach the value, and so does not report it.
fn forget<T>(value: T) {
    static FORGOTTEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let address = Box::into_raw(Box::new(value)).expose_provenance();
    FORGOTTEN.lock().unwrap().push(address);
}

/// Borrowed data, which counts the borrows that are out.
#[derive(Default)]
struct Lender(Box<Cell<i32>>);

impl Lender {
    fn lend(&self) -> impl Sized {
        let count = &*self.0;
        count.update(|count| count + 1);
        on_drop(move || count.update(|count| count - 1))
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        assert!(
            self.0.get() == 0 || thread::panicking(),
            "a borrow is still out"
        );
    }
}
