//! Interrupts, dumps and deadlock reports.
#![cfg(feature = "time")]

mod diagnostics;
mod handlers;
mod inspector;
