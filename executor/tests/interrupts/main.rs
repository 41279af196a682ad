//! Interrupts, dumps and deadlock reports.
#![cfg(feature = "time")]

mod alarms;
mod deadlock;
mod delivery;
mod diagnostics;
mod errors;
mod explore;
mod handlers;
mod inspector;
mod masks;
mod support;
mod waits;
mod watchdog;
