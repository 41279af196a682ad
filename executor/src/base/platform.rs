//! What differs on the web, where std has no clock, no threads and no way to sleep.

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use web_time::Instant;

pub(crate) const IS_WEB: bool = cfg!(all(target_family = "wasm", target_os = "unknown"));
