//! What the tests share.

pub mod child;
mod clocks;
mod panics;
#[macro_use]
mod policies;
mod probes;

pub use clocks::*;
pub use panics::{assert_says, panic_of, text_of};
pub use policies::{PolicyKind, UserQueue, watched};
pub use probes::*;
