//! Plain data that every layer shares: ids, flags, tables, errors and dumps.

mod drop_chain;
mod dump;
mod error;
mod flags;
mod identity;
mod ids;
mod panic;
pub(crate) mod platform;
mod poison;
mod spin;
mod table;
mod trim;

pub(crate) use drop_chain::{FreshDrops, drop_in_order, failure_in};
pub(crate) use dump::CycleIn;
pub use dump::{Cycle, Dump, FullLane, State, TaskInfo, Wait};
pub(crate) use error::failures::{Failures, print_failure, print_unless_panic};
pub use error::{failures::OnPanic, join::JoinError, run::RunError, spawn::SpawnError};
pub(crate) use error::{join::FailReason, repeats::Repeats, run::DEADLOCK, spawn::Refusal};
pub(crate) use flags::{FlagCell, Flags};
pub(crate) use identity::{Identity, TaskAddress};
pub use ids::Id;
pub(crate) use ids::{ExecutorId, Key, LaneId, SLOT_BITS, Slot};
pub(crate) use panic::{Payload, discard, drop_quietly, keep_first, output_of, panic_text};
pub(crate) use poison::IgnorePoison;
pub(crate) use spin::Spin;
pub(crate) use table::{Table, TableIndex};
pub(crate) use trim::{Prune, Trim, trimmed_size};
