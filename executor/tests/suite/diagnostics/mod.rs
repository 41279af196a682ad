//! Dumps, deadlock reports and the watchdog.

mod deadlock;
mod dump;
mod reports;
mod watchdog;
