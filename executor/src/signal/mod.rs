//! Signals from the operating system, on Unix.
//!
//! The library takes no signal until something listens for it. When the last listener is dropped,
//! the signal does what it did before: Ctrl-C ends the process again. Every listener hears each
//! signal, under any executor.

mod delivery;
pub mod unix;

pub(crate) use delivery::{Subscription, subscribe};

/// Waits for Ctrl-C. It listens from its first poll until it ends or is dropped.
///
/// A loop that calls this afresh each time round leaves gaps in which Ctrl-C ends the process.
/// Keep one [`unix::Signal`] there instead.
///
/// ```no_run
/// fred_executor::run(async {
///     fred_executor::signal::ctrl_c().await.unwrap();
///     println!("shutting down");
/// });
/// ```
pub async fn ctrl_c() -> std::io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}
