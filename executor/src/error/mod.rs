//! The errors of an executor's own calls.

mod failures;
mod run;
mod spawn;

pub use failures::OnPanic;
#[cfg(feature = "pool")]
pub(crate) use failures::print;
pub(crate) use failures::{Failures, print_unless_panic};
#[cfg(feature = "time")]
pub(crate) use run::DEADLOCK;
pub use run::RunError;
pub(crate) use spawn::Refusal;
pub use spawn::SpawnError;
