//! This process's resident memory. Only Linux reports it; elsewhere the figures are `None`.

use std::fs;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl Bytes {
    const MEGABYTE: u64 = 1_000_000;

    pub const fn from_megabytes(megabytes: u64) -> Self {
        Self(megabytes * Self::MEGABYTE)
    }

    pub fn megabytes(self) -> f64 {
        self.0 as f64 / Self::MEGABYTE as f64
    }
}

pub fn resident() -> Option<Bytes> {
    status_field("VmRSS:")
}

/// The peak, less the pages of the program's own files, which hold the code of every contestant.
/// Unlike `getrusage`, this does not count what the parent process held before the `exec`.
pub fn peak() -> Option<Bytes> {
    Some(Bytes(
        status_field("VmHWM:")?
            .0
            .saturating_sub(status_field("RssFile:")?.0),
    ))
}

fn status_field(name: &str) -> Option<Bytes> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    let kibibytes: u64 = value.split_whitespace().next()?.parse().ok()?;
    Some(Bytes(kibibytes * 1024))
}
