//! The report of a seed that failed.

use std::{error, fmt};

use crate::base::Dump;

pub(super) const SEED_VARIABLE: &str = "FRED_SEED";

/// The error of a test under [`Explorer`](super::Explorer): the first seed that failed, and how.
pub struct Failure {
    pub(super) seed: u64,
    pub(super) cause: String,
    pub(super) dump: Dump,
}

impl Failure {
    /// The seed that failed. To repeat the run, give it to `FRED_SEED` or
    /// [`Explorer::try_seed`](super::Explorer::try_seed).
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The tasks that were unfinished when the run failed, and what each waited for. The message
    /// shows it too, unless it is empty, as it is after a panic during shutdown.
    pub fn dump(&self) -> &Dump {
        &self.dump
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, cause, dump } = self;
        writeln!(f, "seed {seed} failed: {cause}")?;
        if !dump.tasks().is_empty() {
            writeln!(f, "{dump}")?;
        }
        write!(f, "To run that seed alone, set {SEED_VARIABLE}={seed}")
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for Failure {}
