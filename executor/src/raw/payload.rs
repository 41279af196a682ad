//! The typed part of a task: where a future and its result sit, and how to use them untyped.

use std::any::{Any, type_name};
use std::mem::needs_drop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use super::chunk::ChunkPtr;
use super::header::{Header, Stage};
use super::scope::EndOfFuture;
use crate::base::JoinError;

/// Blocks are aligned to this, and their sizes step by it.
pub(super) const STEP: usize = align_of::<Header>();
/// Anything larger is boxed, as too much of a chunk would be left over. A future with an 8 KiB buffer fits.
pub(super) const MAX_PAYLOAD: usize = 12 * 1024;

/// The bytes that a `T` needs after the header, with the padding that aligns it.
const fn room<T>() -> usize {
    size_of::<T>() + align_of::<T>().saturating_sub(STEP)
}

/// Whether a `T` can sit in a block, or must be boxed.
pub(crate) const fn fits_in_block<T>() -> bool {
    room::<T>() <= MAX_PAYLOAD
}

/// The size class of the block for an `F`: its payload, in steps.
pub(super) const fn class_of<F: Future>() -> usize {
    // The error is a box, so there is always room for a boxed output.
    let mut bytes = room::<JoinError>();
    assert!(bytes >= room::<Box<F::Output>>());
    if room::<F>() > bytes {
        bytes = room::<F>();
    }
    if fits_in_block::<F::Output>() && room::<F::Output>() > bytes {
        bytes = room::<F::Output>();
    }
    bytes.div_ceil(STEP)
}

/// Where a `T` sits in the block.
#[inline]
pub(super) fn address_of<T>(block: NonNull<Header>) -> *mut T {
    let start = block.as_ptr().wrapping_add(1).cast::<T>();
    if align_of::<T>() <= STEP {
        start
    } else {
        start.map_addr(|address| address.next_multiple_of(align_of::<T>()))
    }
}

/// # Safety
/// The block is occupied, was sized for the output `T`, and holds no payload.
#[inline]
unsafe fn write_output<T>(block: NonNull<Header>, output: T) {
    // SAFETY: rule 5: there is room for the output or its box, and the stage then names it.
    unsafe {
        if const { fits_in_block::<T>() } {
            address_of::<T>(block).write(output);
        } else {
            // Rule 15: were it left `Busy`, unwinding would bring the dropped future back.
            block.as_ref().stage.set(Stage::Empty);
            address_of::<Box<T>>(block).write(Box::new(output));
        }
        block.as_ref().stage.set(Stage::Output);
    }
}

/// # Safety
/// The block holds the output `T`, and the caller has changed the stage to say that it does not.
#[inline]
pub(super) unsafe fn read_output<T>(block: NonNull<Header>) -> T {
    // SAFETY: rule 5: `write_output` made the same choice for the same `T`.
    unsafe {
        if const { fits_in_block::<T>() } {
            address_of::<T>(block).read()
        } else {
            *address_of::<Box<T>>(block).read()
        }
    }
}

/// The operations that need the future's type. Each takes an occupied block made for that type.
pub(super) struct Vtable {
    /// Needs a future, marked `Busy`. If it ends, its output takes its place; if not, or if its
    /// `poll` panics, the stage is still `Busy`.
    pub poll: unsafe fn(NonNull<Header>, &mut Context<'_>) -> Poll<()>,
    /// Needs a future, marked `Busy`.
    pub drop_future: unsafe fn(NonNull<Header>),
    /// Needs an output, marked `Busy`.
    pub drop_output: unsafe fn(NonNull<Header>),
    /// Needs the stage `Empty`. Takes the output from an `Option` of the right type.
    pub put_output: unsafe fn(NonNull<Header>, &mut dyn Any) -> bool,
    pub output_name: fn() -> &'static str,
    /// True too of an output that is boxed.
    pub output_needs_drop: bool,
    /// Whether the future or the output may borrow (rule 16).
    pub is_scoped: bool,
}

impl Vtable {
    pub const fn of<F: Future<Output: 'static> + 'static>() -> &'static Self {
        const {
            &Self {
                poll: poll::<F, false>,
                drop_future: drop_future::<F, false>,
                put_output: put_output::<F::Output>,
                is_scoped: false,
                ..*Self::of_scoped::<F>()
            }
        }
    }

    pub const fn of_scoped<F: Future>() -> &'static Self {
        const {
            &Self {
                poll: poll::<F, true>,
                drop_future: drop_future::<F, true>,
                drop_output: drop_output::<F::Output>,
                put_output: |_, _| false,
                is_scoped: true,
                output_name: type_name::<F::Output>,
                output_needs_drop: needs_drop::<F::Output>() || !fits_in_block::<F::Output>(),
            }
        }
    }
}

unsafe fn poll<F: Future, const IS_SCOPED: bool>(
    block: NonNull<Header>,
    cx: &mut Context<'_>,
) -> Poll<()> {
    // SAFETY: rule 6 makes the reference exclusive, and by rule 2 the future never moves.
    let future = unsafe { Pin::new_unchecked(&mut *address_of::<F>(block)) };
    let Poll::Ready(output) = future.poll(cx) else {
        return Poll::Pending;
    };
    // Unwinding from here would drop the output too, and a second panic would abort.
    // SAFETY: rule 6: the future is still there, and counts as dropped whatever happens.
    let dropped = catch_unwind(AssertUnwindSafe(|| unsafe {
        drop_future::<F, IS_SCOPED>(block)
    }));
    // SAFETY: rules 2 and 6: the future's count goes with it, and the caller holds another.
    unsafe {
        block.as_ref().refs.update(|refs| refs - 1);
        write_output(block, output);
    }
    if let Err(panic) = dropped {
        resume_unwind(panic);
    }
    Poll::Ready(())
}

#[inline]
unsafe fn drop_future<F, const IS_SCOPED: bool>(block: NonNull<Header>) {
    // SAFETY: rule 3: the occupied block keeps its chunk allocated, and the chunk holds the storage.
    let _ended =
        IS_SCOPED.then(|| EndOfFuture(unsafe { ChunkPtr::of(block).storage.get().as_ref() }));
    // SAFETY: rules 5 and 6, as the vtable requires.
    unsafe { address_of::<F>(block).drop_in_place() }
}

unsafe fn drop_output<T>(block: NonNull<Header>) {
    // SAFETY: rules 5 and 6, as the vtable requires.
    drop(unsafe { read_output::<T>(block) });
}

unsafe fn put_output<T: 'static>(block: NonNull<Header>, source: &mut dyn Any) -> bool {
    let Some(output) = source.downcast_mut::<Option<T>>().and_then(Option::take) else {
        return false;
    };
    // SAFETY: rule 5: the block is empty, as the vtable requires.
    unsafe { write_output(block, output) };
    true
}
