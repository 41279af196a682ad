//! A value with two owners, in memory that its thread recycles.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use super::RECYCLE;

/// Recycled allocations are aligned to this, and their sizes step by it.
const STEP: usize = 16;
const SIZES: usize = 16;
/// A thread keeps at most this much of each size, so a burst leaves little behind.
const KEPT_BYTES: usize = 64 * 1024;

/// One of two handles that share a value. The value is dropped once both are.
///
/// It is an `Rc` for the two ends of a short-lived channel. For values under 256 bytes, each thread
/// keeps up to 64 KiB of freed memory of each size, so making a pair seldom calls the allocator.
///
/// ```
/// use std::cell::Cell;
/// use fred_executor::wait_queue::Paired;
///
/// let (writer, reader) = Paired::new_with(|| Cell::new(0));
/// writer.set(7);
/// drop(writer);
/// assert_eq!(reader.get(), 7);
/// ```
pub struct Paired<T>(NonNull<Shared<T>>, PhantomData<T>);

/// See rule 17.
struct Shared<T> {
    has_both: Cell<bool>,
    value: T,
}

impl<T> Paired<T> {
    /// Which list its allocations are kept on, if they are kept.
    const LIST: Option<usize> = {
        let list = (size_of::<Shared<T>>() - 1) / STEP;
        if RECYCLE && list < SIZES && align_of::<T>() <= STEP {
            Some(list)
        } else {
            None
        }
    };

    const LAYOUT: Layout = match Self::LIST {
        Some(list) => layout_of(list),
        None => Layout::new::<Shared<T>>(),
    };

    /// Makes the two handles. `make` runs once the memory is there, so the value can be built in place.
    #[inline(always)]
    pub fn new_with(make: impl FnOnce() -> T) -> (Self, Self) {
        let spare = Self::LIST.and_then(|list| SPARES.try_with(|all| all.0[list].pop()).ok()?);
        let shared: NonNull<Shared<T>> = spare.unwrap_or_else(|| allocate(Self::LAYOUT)).cast();
        let on_panic = Release(shared);
        let (has_both, value) = (Cell::new(true), make());
        std::mem::forget(on_panic);
        // SAFETY: rule 17: the memory is unused, and its layout has room for a `Shared<T>`.
        unsafe { shared.write(Shared { has_both, value }) };
        (Self(shared, PhantomData), Self(shared, PhantomData))
    }

    #[inline(always)]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: rule 17: this handle holds the value.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The last handle is being dropped.
    #[inline(never)]
    unsafe fn destroy(shared: NonNull<Shared<T>>) {
        let _release = Release(shared);
        // SAFETY: rule 17: nothing else can reach the value.
        unsafe { shared.drop_in_place() };
    }
}

/// Gives up the memory, even if making or dropping the value panics.
struct Release<T>(NonNull<Shared<T>>);

impl<T> Drop for Release<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let (memory, layout) = (self.0.cast(), Paired::<T>::LAYOUT);
        let limit = KEPT_BYTES / layout.size();
        // SAFETY: rule 17: the memory is unused, and has that list's layout.
        let keep = |list: usize| SPARES.try_with(|all| unsafe { all.0[list].push(memory, limit) });
        if Paired::<T>::LIST.map(keep) != Some(Ok(true)) {
            // SAFETY: rule 17: this is how it was allocated.
            unsafe { dealloc(memory.as_ptr(), layout) };
        }
    }
}

// As with an `Rc`, pinning a handle does not pin the value.
impl<T> Unpin for Paired<T> {}

impl<T> Deref for Paired<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.shared().value
    }
}

impl<T> Drop for Paired<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.shared().has_both.replace(false) {
            // SAFETY: rule 17: the other handle has gone.
            unsafe { Self::destroy(self.0) };
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Paired<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

const fn layout_of(list: usize) -> Layout {
    match Layout::from_size_align((list + 1) * STEP, STEP) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

#[cold]
fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: rule 17: the size is not zero, as it includes a flag.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout))
}

type Link = Option<NonNull<u8>>;

/// The unused allocations of one size. Each starts with a link to the next.
struct SpareList {
    first: Cell<Link>,
    len: Cell<usize>,
}

impl SpareList {
    #[inline(always)]
    fn pop(&self) -> Link {
        let memory = self.first.get()?;
        // SAFETY: rule 17: a spare allocation starts with its link.
        self.first.set(unsafe { memory.cast().read() });
        self.len.update(|len| len - 1);
        Some(memory)
    }

    /// Keeps `memory`, unless the list has `limit` already, and tells whether it did.
    ///
    /// # Safety
    /// `memory` is an unused allocation of this list's layout.
    #[inline(always)]
    unsafe fn push(&self, memory: NonNull<u8>, limit: usize) -> bool {
        let has_room = self.len.get() < limit;
        if has_room {
            // SAFETY: rule 17: a step has room for a link.
            unsafe { memory.cast().write(self.first.replace(Some(memory))) };
            self.len.update(|len| len + 1);
        }
        has_room
    }
}

struct Spares([SpareList; SIZES]);

// `try_with` is used throughout, as handles outlive the lists when their thread ends.
thread_local! {
    static SPARES: Spares = const {
        Spares([const { SpareList { first: Cell::new(None), len: Cell::new(0) } }; SIZES])
    };
}

impl Drop for Spares {
    fn drop(&mut self) {
        for (list, spares) in self.0.iter().enumerate() {
            while let Some(memory) = spares.pop() {
                // SAFETY: rule 17: it is unused, and has its list's layout.
                unsafe { dealloc(memory.as_ptr(), layout_of(list)) };
            }
        }
    }
}
