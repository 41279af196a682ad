//! Starting tasks, waiting for their results, and cancelling them.
//!
//! A *task* is a future that the executor owns, and polls alongside the others.
//!
//! - To start one, call [`spawn`]. A [`Builder`] gives it a name, a priority, a rank or a lane.
//! - To get its result or abort it, use its [`JoinHandle`]. A [`JoinSet`] does so for a group.
//! - Inside a task, [`current`] says which one it is, [`yield_now`] and [`checkpoint`] let the
//!   others run, and [`exit`] ends it.
//!
//! ```
//! use fred_executor::{run, task};
//!
//! run(async {
//!     let sum = task::spawn(async { 1 + 2 });
//!     let endless = task::spawn(std::future::pending::<()>());
//!     assert_eq!(sum.await.unwrap(), 3);
//!
//!     endless.abort();
//!     assert!(endless.await.unwrap_err().is_cancelled());
//! });
//! ```

mod abort;
mod checkpoint;
pub mod coop;
mod current;
pub(crate) mod exit;
pub(crate) mod guest;
mod join_handle;
mod join_set;
pub(crate) mod lane;
mod local;
pub(crate) mod masks;
pub(crate) mod remote_handle;
mod scope;
mod spawn;
mod yield_now;

pub use crate::base::{Id, JoinError};
#[cfg(feature = "blocking")]
pub use crate::blocking::spawn_blocking;
pub use crate::raw::Scope;
pub use abort::{AbortHandle, AbortOnDrop};
pub use checkpoint::checkpoint;
pub use coop::{Unconstrained, unconstrained};
pub use current::{Task, current, id, try_current, try_id};
pub use exit::exit;
pub use join_handle::JoinHandle;
pub use join_set::JoinSet;
pub(crate) use lane::Lane;
pub use local::{AccessError, LocalKey, TaskLocalFuture};
pub use remote_handle::RemoteHandle;
pub use scope::{ScopedAbortOnDrop, ScopedJoinHandle};
pub(crate) use spawn::spawn_unrelated;
pub use spawn::{Builder, spawn, try_spawn};
pub use yield_now::yield_now;
