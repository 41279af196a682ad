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
//! # Waiting
//!
//! Waiters are served in the order in which they were first polled, except that a running [`mpmc`]
//! receiver may take a message first. Waiting allocates nothing once warm. Everything works under
//! any executor. Under fred-executor, an operation that is ready at once spends the task's
//! [budget](fred_executor::task::coop), so a loop over such operations cannot hold the thread. The
//! `try_` forms spend none, and nor does the leader of a [`Barrier`] for several tasks.
//!
//! A task whose budget is spent still takes a lock, permit, channel slot or notification that is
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
//! Only [`CancellationToken`] is `Send`. For values that cross threads, use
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
//! `time`, which is on by default, adds `send_timeout`. That alone needs fred-executor to run it.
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

/// The futures that have names.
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
