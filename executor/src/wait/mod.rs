//! Waiting and being woken, with no knowledge of the scheduler.

pub(crate) mod current_poll;
mod data;
mod list;
mod nodes;
pub(crate) mod queue;
pub(crate) mod slot;
mod ticks;
pub(crate) mod waker;

pub(crate) use current_poll::Events;
pub(crate) use nodes::{QueueId, Waiter, trim, waiters};
pub use queue::WaitQueue;
pub(crate) use ticks::{TickWaits, WaitNumber};
pub(crate) use waker::{Router, Wakeup};
