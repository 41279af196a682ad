//! When a buffer that has grown gives its memory back.

use std::collections::VecDeque;

/// A buffer of up to this many bytes is never shrunk, so an ordinary load allocates nothing.
const KEPT_BYTES: usize = 256 << 10;

/// Nor is one of up to this many items, which holds all that a task can send on one budget.
const KEPT_ITEMS: usize = 256;

/// The capacity to shrink a buffer of `T` to after a removal, if it should shrink.
///
/// A large buffer is halved once it is a quarter full, and freed once it is empty. Its length must
/// then double or halve before it is reallocated again, so a steady backlog causes no churn.
#[inline(always)]
fn target<T>(len: usize, capacity: usize) -> Option<usize> {
    let kept = KEPT_BYTES.checked_div(size_of::<T>())?.max(KEPT_ITEMS);
    if capacity <= kept {
        return None;
    }
    // A buffer in use stays above `kept`, so that it is still freed when it empties.
    let needed = if len == 0 { 0 } else { len.max(kept) };
    (needed <= capacity / 4).then(|| 2 * needed)
}

/// Shrinks `items` if a removal has left it too large.
pub(crate) fn vec<T>(items: &mut Vec<T>) {
    if let Some(capacity) = target::<T>(items.len(), items.capacity()) {
        items.shrink_to(capacity);
    }
}

/// Shrinks `items` if a removal has left it too large.
#[inline(always)]
pub(crate) fn deque<T>(items: &mut VecDeque<T>) {
    #[cold]
    fn shrink_to<T>(items: &mut VecDeque<T>, capacity: usize) {
        items.shrink_to(capacity);
    }

    if let Some(capacity) = target::<T>(items.len(), items.capacity()) {
        shrink_to(items, capacity);
    }
}
