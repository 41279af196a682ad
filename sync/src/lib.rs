//! Locks and channels for async tasks on one thread, with no atomics and no unsafe code.
//!
//! The names, errors and behaviour are those of `tokio::sync`, so single-threaded tokio code ports
//! by changing its imports, and `Arc` to `Rc`. [`Condvar`], [`mpmc`] and [`CancellationToken`] are
//! added, and the receivers of every channel but [`oneshot`] are `Stream`s.
//!
//! ```
//! use fred_executor::{run, spawn};
//! use fred_sync::mpsc;
//!
//! let total = run(async {
//!     let (sender, mut receiver) = mpsc::channel(2);
//!     spawn(async move {
//!         for number in 1..=10 {
//!             sender.send(number).await.unwrap();
//!         }
//!     });
//!     let mut total = 0;
//!     while let Some(number) = receiver.recv().await {
//!         total += number;
//!     }
//!     total
//! });
//! assert_eq!(total, 55);
//! ```
//!
//! # Which to use
//!
//! | To | Use |
//! |---|---|
//! | send one value | [`oneshot`] |
//! | queue messages for one receiver | [`mpsc`] |
//! | share out messages among several receivers | [`mpmc`] |
//! | give every message to every receiver | [`broadcast`] |
//! | publish only the newest value | [`watch`] |
//! | guard a value across an `await` | [`Mutex`], [`RwLock`] |
//! | limit how many tasks do something at once | [`Semaphore`] |
//! | wait for an event, or for other tasks | [`Notify`], [`Condvar`], [`Barrier`] |
//! | make or set a value once | [`OnceCell`], [`SetOnce`] |
//! | ask tasks to stop | [`CancellationToken`] |
//!
//! # Waiting
//!
//! Waiters are served in the order in which they were first polled, except that a running [`mpmc`]
//! receiver may take a message first. Waiting reuses memory, so in a steady state it allocates
//! nothing. Everything works under any executor.
//!
//! Under fred-executor, a task has a [budget](fred_executor::task::coop): after a number of
//! operations that needed no wait, it is made to yield. So a loop over a busy channel cannot keep
//! the thread. The `try_` methods spend none of the budget, and nor does the last task to arrive at
//! a [`Barrier`] for several.
//!
//! A task whose budget is spent still takes a lock, permit, room in a channel or notification that
//! is
//! free, so nobody overtakes it. It can do that twice in one poll. The third time it yields first,
//! and its wait starts when it is polled again.
//!
//! # Memory
//!
//! The buffer of an [`mpsc`] or [`mpmc`] channel grows as it is needed. One that has outgrown both
//! 256 KiB and 256 messages shrinks as it drains, and is freed when it is empty. The lists of
//! a [`CancellationToken`]'s descendants and waiters follow the same rule. A [`broadcast`] channel
//! allocates its whole capacity when it is made, and never grows. A [`oneshot`] for a small value reuses
//! the memory of earlier ones, of which a thread keeps up to 64 KiB for each size.
//!
//! # Threads
//!
//! Of the locks, channels and tokens, only [`CancellationToken`] is `Send`. For values that cross
//! threads, use
//! [async-channel](https://docs.rs/async-channel) and [async-lock](https://docs.rs/async-lock),
//! which work under fred-executor as they are.
//!
//! ```compile_fail,E0277
//! let (sender, _receiver) = fred_sync::mpsc::channel::<u8>(1);
//! std::thread::spawn(move || drop(sender));
//! ```
//!
//! # Features
//!
//! `time`, which is on by default, adds `send_timeout` to the bounded sender. It is the one method
//! that works only under fred-executor.
//!
//! # Differences from tokio
//!
//! | In tokio | Here |
//! |---|---|
//! | `Mutex<dyn Trait>`, `RwLock<[T]>` | The value must be `Sized`: box it. |
//! | `map` on an owned guard | Only borrowed guards can be mapped. |
//! | `blocking_` methods | None, as they would block the only thread that could end the wait. |
//! | `const_new` | `new` is `const`, except on [`RwLock`]. Use `thread_local!` for a `static`. |
//! | A dropped [`Barrier::wait`] still counts as an arrival | It is withdrawn. |
//! | Sending on a [`watch`] channel while its value is borrowed deadlocks | It panics. |

#![forbid(unsafe_code)]

mod barrier;
pub mod broadcast;
mod cancellation;
mod channel;
mod condvar;
mod guard;
mod handles;
mod lock;
pub mod mpmc;
pub mod mpsc;
mod mutex;
mod notify;
mod once_cell;
pub mod oneshot;
mod permits;
mod rwlock;
mod semaphore;
mod set_once;
mod shrink;
mod wait;
pub mod watch;

/// The futures of [`Notify`], for code that has to name or store one.
///
/// ```
/// use std::pin::pin;
/// use fred_sync::{Notify, futures::Notified};
///
/// let notify = Notify::new();
/// let notified: Notified<'_> = notify.notified();
/// let mut notified = pin!(notified);
/// assert!(!notified.as_mut().enable()); // It now has a place in the queue.
/// notify.notify_one();
/// assert!(notified.as_mut().enable());
/// ```
pub mod futures {
    pub use crate::notify::{Notified, OwnedNotified};
}

pub use barrier::{Barrier, BarrierWaitResult};
pub use cancellation::{CancellationToken, DropGuard};
pub use condvar::Condvar;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, OwnedMutexGuard, TryLockError};
pub use notify::Notify;
pub use once_cell::{OnceCell, SetError};
pub use permits::{AcquireError, TryAcquireError};
pub use rwlock::{
    OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock, RwLockMappedWriteGuard, RwLockReadGuard,
    RwLockWriteGuard,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
pub use set_once::{SetOnce, SetOnceError};
