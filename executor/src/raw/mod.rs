//! Task storage and wakers: all of the crate's unsafe code, behind a safe interface.
//!
//! A task is one *block*: a `Header`, then a payload that holds the future and later its
//! result. Blocks of one size are cut from a *chunk*, and a [`Storage`] keeps the chunks. No
//! mistake in the code that calls this module can cause undefined behaviour.
//!
//! # Rules
//!
//! 1. **One thread.** `Storage`, `TaskRef`, `OutputRef`, `TaskQueue` and `ScopedLocal` are neither `Send`
//!    nor `Sync`, so blocks and chunks are touched only by the thread that made them.
//! 2. **Counts hold blocks.** `Header::refs` counts each `TaskRef`, plus one while the payload
//!    is a future. A block with a count is *occupied*, and its header is initialised. Any other
//!    is *vacant*: only its `refs`, its `slot` and its free-list link may be read, through raw
//!    pointers. So a pinned future is dropped before its memory is reused, or else it leaks.
//!    A result that is still there when the last count goes leaks too. A count that would
//!    overflow panics instead.
//! 3. **Blocks hold chunks.** `Chunk::used` counts occupied blocks, plus one while the chunk is
//!    the one that its class allocates from. A chunk is recut or freed only at zero. Until then
//!    it holds an `Rc` of the storage's owner, so the storage and its segments outlive it, and
//!    the pointer to the storage that this owner lent. The owner is not asked again, as it could
//!    answer with another storage. Dropping a `TaskRef` may therefore drop the owner.
//! 4. **The table is exact.** Every chunk in `Storage::chunks` is allocated, and its `number` is
//!    its key there. Every chunk on a list is in the table. A slot is trusted only after
//!    `ChunkPtr::block_at` has found that it falls on the start of a block.
//! 5. **The stage names the payload.** `Future` means the `F` of the header's vtable, `Output`
//!    its output, `Failed` a `JoinError`. `Empty` means nothing. `Busy` means that a caller up
//!    the stack has exclusive use of it. Each value sits where `payload::address_of` says, and the
//!    block is large enough for all three, unless it is a bare header, which is always `Busy`.
//! 6. **Foreign code finds the task busy.** The stage is `Busy` while a future is polled, or a
//!    future or an output is dropped, and nothing touches a busy payload. An error leaves the
//!    block before it is dropped. The caller holds a `TaskRef` throughout. A payload counts as
//!    dropped even if its destructor panics.
//! 7. **Outputs are typed.** An `OutputRef<T>` is made only with its block, for a future whose output
//!    is `T`, and it is invariant in `T`. Outside rule 16, futures and outputs are `'static`, so dropping one
//!    late needs no drop check, and `put_output` may go by `TypeId`, which ignores lifetimes.
//!    `F::Output: 'static` is not redundant beside `F: 'static`: rustc calls an async block
//!    `'static` whatever its output, and then assumes the same of the output in generic code. So
//!    the compiler will not ask for the bound, and every public way to spawn must state it.
//! 8. **References stop at the header.** Headers and chunks change only through `Cell`s, and
//!    payload pointers derive from the chunk's allocation, never from a `&Header`.
//! 9. **Wakers own nothing.** A waker's data is an integer that is never dereferenced, and its
//!    functions are safe code that any thread may call.
//! 10. **A queue owns a run of a `Vec`.** Its buffer is the allocation of a `Vec<TaskRef>`, in
//!     which `start <= head <= tail <= end <= start + capacity`. It owns the entries from `head`
//!     up to `tail`, and no others. No foreign code runs while that is untrue.
//! 11. **A scoped pointer is on loan.** `ScopedLocal` holds only null, or a pointer that a call of
//!     `lend` further up this thread's stack was given. Like any scoped thread-local, this takes
//!     calls to nest, which code that switches stacks must see to. A `lend` that ends before
//!     a later one aborts the process.
//! 12. **A chunk has one place.** It is its class's `current`; or else on the class's `partial`
//!     list if it has blocks of both kinds, on a spare list if it is unused, and on no list if it
//!     is full. Any chunk on a spare list holds a block of every class that may take it.
//! 13. **A part has one holder.** A segment is one allocation, cut into equal parts that do not
//!     overlap. A part is a chunk from `take` until `give_back`, and at other times it is vacant:
//!     nothing points into it, and its bytes may be lost. A segment is freed only when all its parts
//!     are vacant, or with the storage.
//! 14. **System calls only look.** None changes memory that it was not given, or a signal's action.
//!     A prefetch is only a hint, and may be given any address.
//! 15. **The allocator is foreign code.** It may call back in, and a failed allocation may unwind.
//!     So the other rules hold at every allocation, and what was read before one is read again.
//!     The worst outcome is a leak or a panic.
//! 16. **A scope outlasts its tasks.** A future or an output that may borrow is stored only by
//!     `insert_scoped`, with a vtable that `is_scoped`, in the storage of a `&'scope Scope<'scope, _>`
//!     whose `'scope` it outlives. Such a reference exists only inside `Storage::scope`, whose body
//!     must accept any `'scope`, so nothing that it can return or store outside has that lifetime.
//!     Before that call returns or unwinds, it empties every scoped block, whatever the scheduler
//!     does, and whether or not handles were dropped. Foreign code may spawn behind a search, so
//!     the last search is one that finds nothing and runs none, not even the allocator. It is skipped
//!     only if `scoped_blocks`, which is never less than the number of occupied scoped blocks, is
//!     zero. A storage has one scope at a time, so each scoped payload is this scope's, and none is
//!     busy further up the stack. If one is, or if the search panics, the process aborts. An empty block
//!     never gets an output again, as a scoped vtable's `put_output` refuses every value: a `TypeId`
//!     cannot tell lifetimes apart. What outlives the scope is a header, or a `'static` error.
//! 17. **A pair has two handles.** A `Paired` is neither `Send`, `Sync` nor `Clone`, and lends its
//!     value only by shared reference. `has_both` is true until the first handle is dropped, and the
//!     second drops the value. Its memory has `Paired::LAYOUT`, and is then freed, or else goes on
//!     the thread's list for that layout, where it holds only a link.
//! 18. **A cached type is the value's.** A `TypedRc` never changes: it has the type and the address
//!     of the value that its `Rc` keeps alive.
//!
//! `uring/` has rules of its own.
//!
//! The pool's tasks move between threads, so each is an allocation of its own, in `send_task`. Of
//! the rules above only 15 applies to them, and these do:
//!
//! 19. **References hold a `Send` task.** Its state counts each `SendTask` and each waker, but for
//!     the one that a poll is lent. Only a reference makes another, and the last frees the block
//!     with whatever it holds. Each points at the whole block, whose header comes first and whose
//!     vtable is that of its type. A count that would overflow aborts the process.
//! 20. **The stage has one user.** There is at most one `Runnable`: only the wake that finds none
//!     of `SCHEDULED`, `RUNNING` and `DONE` makes one, or else the poll that ends with `SCHEDULED`
//!     set. The stage is its poll's while `RUNNING` is set. After `DONE` it is the handle's, or
//!     that poll's if `HANDLE` was clear by then. A body is never moved once it is in its block.
//!     A poll that unwinds before `DONE` leaves `RUNNING` set for good, so only the last reference
//!     touches the stage again. If the body's destructor panics, the output still takes its place,
//!     so the body is not dropped twice.
//! 21. **The joiner has one user.** Its place is the handle's while `JOINER` is clear. Only the
//!     handle changes that flag, and never after `DONE`. If it is set then, the place goes to the
//!     thread that set `DONE`.
//! 22. **All of it may cross threads.** A task is made only of `Send + Sync` metadata, a `Send` body
//!     and a `Send` output, all `'static`. Its `OutputHandle<T, _>` is made with it, for a body
//!     whose output is `T`, and is invariant in `T`.
//!
//! Recycling hides a use after free from sanitizers. With `--cfg fred_no_recycle`, every block
//! is an allocation of its own, freed as soon as it is vacant.

#![allow(unsafe_code)]

mod chunk;
#[cfg(all(unix, feature = "signal"))]
mod disposition;
mod header;
mod memory;
mod pair;
mod payload;
mod queue;
mod scope;
mod scoped_local;
mod segments;
#[cfg(feature = "pool")]
pub(crate) mod send_task;
#[cfg(all(unix, feature = "net"))]
pub(crate) mod sockets;
mod storage;
mod task_ref;
#[cfg(test)]
mod test_allocator;
#[cfg(test)]
mod tests;
mod typed;
#[cfg(all(feature = "io-uring", target_os = "linux"))]
pub(crate) mod uring;
mod waker;

#[cfg(all(unix, feature = "signal"))]
pub(crate) use disposition::signal_has_default_action;
pub(crate) use header::{Attributes, NewTask};
pub use pair::Paired;
pub(crate) use payload::fits_in_block;
pub(crate) use queue::TaskQueue;
pub use scope::Scope;
pub(crate) use scoped_local::ScopedLocal;
pub(crate) use storage::{Owner, Storage};
pub(crate) use task_ref::{FutureType, OutputRef, TaskRef};
pub(crate) use typed::TypedRc;
pub(crate) use waker::{Route, Wakers};

const RECYCLE: bool = !cfg!(fred_no_recycle);
