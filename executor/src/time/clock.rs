//! The three clocks.

/// What moves an executor's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// It stands still while any task can run, and jumps to the next deadline when all wait: for
    /// tests and simulations. It waits for blocking jobs and for a
    /// [`ClockHold`](crate::testing::ClockHold), and on Linux for bytes that our TCP streams have
    /// written but the system has yet to deliver. It does not wait for other threads or machines to answer.
    ///
    /// It jumps where a real clock would sleep, in `run`, `block_on` and `run_all`. A host that
    /// calls `tick` moves it with [`advance`](crate::Executor::advance). In
    /// [`run_until`](crate::Executor::run_until), the other runtime gets one turn before each jump.
    Virtual,
    /// It moves only by [`advance`](crate::Executor::advance): for games, which pause and slow down. A run
    /// that would have to sleep until it moves is a deadlock, except that `run_until` waits.
    Manual,
}
