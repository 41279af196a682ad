//! When a buffer that has grown gives its memory back.

/// A buffer of up to this many bytes is never shrunk, so an ordinary load allocates nothing.
const KEPT_BYTES: usize = 256 << 10;

/// Nor is one of up to this many items, which holds all that a task can send on one budget.
const KEPT_ITEMS: usize = 256;

/// The capacity to shrink a buffer of `T` to after a removal, if it should shrink.
///
/// A large buffer is halved once it is a quarter full, and freed once it is empty. Its length must
/// then double or halve before it is reallocated again, so a steady backlog causes no churn.
#[inline(always)]
pub(crate) fn target<T>(len: usize, capacity: usize) -> Option<usize> {
    let kept = KEPT_BYTES.checked_div(size_of::<T>())?.max(KEPT_ITEMS);
    if capacity <= kept {
        return None;
    }
    // A buffer in use stays above `kept`, so that it is still freed when it empties.
    let needed = if len == 0 { 0 } else { len.max(kept) };
    (needed <= capacity / 4).then(|| 2 * needed)
}
