//! The errors of an executor's own calls.

mod run;
mod spawn;

#[cfg(feature = "time")]
pub(crate) use run::DEADLOCK;
pub use run::RunError;
pub(crate) use spawn::Refusal;
pub use spawn::SpawnError;
