//! fred-sync through its public API.

mod accessors;
mod budget;
mod cancel;
mod cancellation;
mod channels;
mod differential;
mod dumps;
mod executors;
mod locks;
mod memory;
mod reentry;
mod send_timeout;
mod set_once;
mod step;
