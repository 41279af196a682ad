//! Starting tasks, and what a task can do and know.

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
