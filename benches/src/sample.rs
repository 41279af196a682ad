//! One measurement, taken in this process or in a fresh one.

use std::env;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use serde::{Deserialize, Serialize};

use crate::groups;
use crate::memory::{self, Bytes};
use crate::row::{Entry, Row, Unit};
use crate::workload::{Fault, Scale};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub operations: u64,
    /// Per operation, in the row's unit. `None` for memory on a system that does not report it.
    pub cost: Option<f64>,
    pub peak_bytes: Option<Bytes>,
}

#[derive(Args)]
pub struct Request {
    /// The row's full name
    row: String,
    /// The runtime's name
    #[arg(default_value = "fred")]
    runtime: String,
    /// The runtime's form [default: its first]
    #[arg(long)]
    form: Option<String>,
    /// Replaces the row's size
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    size: Option<u64>,
    /// Replaces the row's number of repeats
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    repeats: Option<u64>,
}

impl Request {
    /// Runs on the calling thread and starts no other: glibc's allocator takes its locks only once
    /// a process has two threads, which would slow the peers that allocate.
    pub fn take_here(&self) -> Result<Result<Sample, Fault>> {
        let mut rows = groups::all().into_iter().flat_map(|group| group.rows);
        let row = rows
            .find(|row| row.name == self.row)
            .with_context(|| format!("no row is `{}`; the `list` command names them", self.row))?;
        let entry = self.entry_in(&row)?;
        let usual = row.scale_of(entry, false);
        let scale = Scale::new(
            self.size.unwrap_or(usual.size),
            self.repeats.unwrap_or(usual.repeats),
        );

        let start = Instant::now();
        let outcome = (entry.run)(scale);
        let elapsed = start.elapsed();

        Ok(outcome.map(|work| {
            let total = match row.unit {
                Unit::Nanoseconds => Some((elapsed - work.idle).as_nanos() as f64),
                Unit::Calls => None,
                Unit::Bytes => work.growth.map(|bytes| bytes.0 as f64),
            };
            let mean = total.map(|total| total / work.operations as f64);
            Sample {
                operations: work.operations,
                cost: work.own_cost.or(mean),
                // Such a workload may have measured another process.
                peak_bytes: memory::peak().filter(|_| work.own_cost.is_none()),
            }
        }))
    }

    fn entry_in<'a>(&self, row: &'a Row) -> Result<&'a Entry> {
        let wanted = |entry: &&Entry| {
            entry.runtime == self.runtime && self.form.as_ref().is_none_or(|f| *f == entry.form)
        };
        row.entries.iter().find(wanted).with_context(|| {
            let name = &row.name;
            format!("row `{name}` has no such runtime or form; the `list` command names them")
        })
    }
}

/// Takes a sample in a child process, whose heap and peak memory are its own.
pub fn take_in_child(row: &Row, entry: &Entry, scale: Scale) -> Result<Result<Sample, Fault>> {
    let output = Command::new(env::current_exe()?)
        .args(["one", &row.name, entry.runtime, "--form", &entry.form])
        .args(["--size", &scale.size.to_string()])
        .args(["--repeats", &scale.repeats.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    serde_json::from_slice(&output.stdout)
        .with_context(|| format!("its process gave no sample ({})", output.status))
}
