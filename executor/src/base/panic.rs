//! Living with panics in users' code, destructors included.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What `panic!` threw.
pub(crate) type Payload = Box<dyn Any + Send>;

/// Drops a payload that nobody will read, though its destructor may panic with another.
pub(crate) fn discard(mut payload: Payload) {
    for _ in 0..8 {
        match catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            Ok(()) => return,
            Err(next) => payload = next,
        }
    }
    // It throws itself again without end.
    std::mem::forget(payload);
}

/// Drops a user's value where a panic has nowhere to go. The panic hook still prints it.
pub(crate) fn drop_quietly<T>(value: T) {
    catch_unwind(AssertUnwindSafe(|| drop(value))).unwrap_or_else(discard);
}

/// `make().await`, which would leak the output if the finished future's destructor panicked.
pub(crate) async fn output_of<F: Future>(make: impl FnOnce() -> F) -> F::Output {
    let mut future = std::pin::pin!(Some(make()));
    let output = future.as_mut().as_pin_mut().expect("it is set").await;
    future.set(None);
    output
}

/// Records the panic of `later`, unless there has been one: the first panic counts.
#[inline]
pub(crate) fn keep_first(first: &mut Option<Payload>, later: Result<(), Payload>) {
    match later {
        Ok(()) => {}
        Err(panic) if first.is_some() => discard(panic),
        Err(panic) => *first = Some(panic),
    }
}

pub(crate) fn panic_text(payload: &Payload) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("(the payload is not a string)")
}
