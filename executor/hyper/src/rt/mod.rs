//! The three things that hyper asks of a runtime: I/O, timers, and a way to spawn.

mod executor;
mod io;
mod timer;

pub use executor::Executor;
pub use io::Io;
pub use timer::Timer;
