//! Interrupts: handlers, masks, alarms and the inspector.

mod alarms;
mod delivery;
mod errors;
mod handlers;
mod inspector;
mod masks;
mod support;
