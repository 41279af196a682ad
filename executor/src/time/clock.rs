//! The three clocks.

/// The source of an executor's time. Choose with [`Builder::clock`](crate::Builder::clock).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// A clock for tests and simulations, which stands still while any task can run, and jumps to
    /// the next timer when all wait.
    ///
    /// Before a jump it waits for blocking jobs and for any
    /// [`ClockHold`](crate::testing::ClockHold). On Linux it also waits for bytes that this crate's
    /// TCP streams have written but the system has yet to deliver. It does not wait for other
    /// threads or machines to answer.
    ///
    /// It jumps where a real clock would sleep, in `run`, `block_on` and `run_all`. A host that
    /// calls `tick` moves it with [`advance`](crate::Executor::advance). In
    /// [`run_until`](crate::Executor::run_until), the other runtime gets one turn before each jump.
    Virtual,
    /// A clock that moves only when you call [`advance`](crate::Executor::advance), for games that
    /// pause and slow down.
    ///
    /// A run that would have to sleep until it moves ends with a deadlock, except that `run_until`
    /// waits.
    Manual,
}
