//! Signals from the operating system, on Unix.
//!
//! The library catches no signal until something listens for it. From then on, that signal stays
//! caught for the life of the process, as in tokio: with no listener left, it does nothing. A
//! handler that another library has installed is still called. Every listener hears each signal,
//! under any executor.
//!
//! ```
//! use fred_executor::signal::unix::{SignalKind, signal};
//!
//! fred_executor::run(async {
//!     let mut terminate = signal(SignalKind::terminate()).unwrap();
//! #   signal_hook::low_level::raise(SignalKind::terminate().as_raw_value()).unwrap();
//!     // This waits until the process is sent SIGTERM.
//!     assert_eq!(terminate.recv().await, Some(()));
//! });
//! ```
//!
//! # Ctrl-C
//!
//! Ctrl-C (`SIGINT`) alone is kept when nobody hears it, and can still end the process. Its
//! listeners are [`ctrl_c`], a [`unix::Signal`] and a [Break handler](crate::interrupt::set_handler).
//! It is *heard* once one of them has received it, so a listener that is dropped first has not
//! heard it.
//!
//! - A Ctrl-C that nobody has heard is kept for the next listener.
//! - A second one ends the process if the first is still unheard and there is no listener.
//! - A second one also ends the process if there are Break handlers, and none of their executors
//!   has reached a safe point since the first.
//! - Neither ends the process if Ctrl-C was ignored, or had another library's handler, when this
//!   library first listened for it. A handler that is installed later is not detected: keep a
//!   [`unix::Signal`] alive to protect it from an unheard Ctrl-C.
//!
//! Several Ctrl-Cs that come before a listener receives count as one. So if a process has a
//! [`unix::Signal`] for Ctrl-C or a waiting [`ctrl_c`], and no Break handler, no number of them
//! ends it.
//!
//! # Forking
//!
//! A forked child must call `exec`, as [`std::process::Command`] does. Until then it inherits the
//! caught signals without the thread that delivers them, so they neither reach a listener nor end
//! it, and using a listener may block for ever.

mod delivery;
mod listeners;
pub mod unix;

pub(crate) use delivery::{Subscription, subscribe};
pub(crate) use listeners::ListenerKind;

/// Waits for Ctrl-C. It listens from its first poll until it ends or is dropped.
///
/// # Cancel safety
/// A Ctrl-C that nobody has heard is [kept for the next listener](self#ctrl-c), so a loop may call
/// this afresh each time round. A second Ctrl-C in the same gap between two calls ends the process.
///
/// # Example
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
