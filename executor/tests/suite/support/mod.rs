//! What the tests share.

#[macro_use]
mod orders;
mod panics;
mod probes;

pub use orders::{Order, UserQueue, watched};
pub use panics::{assert_says, panic_of, text_of};
pub use probes::*;
