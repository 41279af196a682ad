//! Interrupts, dumps and deadlock reports.
#![cfg(feature = "time")]

mod diagnostics;
mod explore;
mod handlers;
mod inspector;
