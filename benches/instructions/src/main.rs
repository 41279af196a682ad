//! Counts the instructions of each hot path under callgrind, and fails if one is over its limit:
//! `cargo run --release -p fred-instructions`. Unlike a time, a count is the same on every run.

mod paths;

use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::paths::{HotPath, PATHS};

const OPERATIONS: u64 = 100_000;

fn main() -> Result<ExitCode> {
    if let [name, operations] = &env::args().skip(1).collect::<Vec<_>>()[..] {
        let path = PATHS.iter().find(|path| path.name == name);
        let path = path.with_context(|| format!("no path is `{name}`"))?;
        let operations = operations.parse()?;
        ensure!((path.run)(operations) == operations, "`{name}` lost count");
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        !cfg!(debug_assertions) && cfg!(target_arch = "x86_64"),
        "the limits are those of a release build for x86-64: add --release"
    );
    let mut exit = ExitCode::SUCCESS;
    for path in PATHS {
        // The difference leaves out the cost of starting.
        let each = (count(path, 2 * OPERATIONS)? - count(path, OPERATIONS)?) / OPERATIONS;
        let (name, limit) = (path.name, path.limit);
        println!("{name:14}{each:5} instructions, limit {limit}");
        if each > limit {
            eprintln!("`{name}` is over its limit: win it back, or raise the limit and say why");
            exit = ExitCode::FAILURE;
        }
    }
    Ok(exit)
}

/// The instructions of a whole process that takes `path` so many times.
fn count(path: &HotPath, operations: u64) -> Result<u64> {
    let profile = tempfile::NamedTempFile::new()?;
    let status = Command::new("valgrind")
        .args(["--quiet", "--tool=callgrind"])
        .arg(format!("--callgrind-out-file={}", profile.path().display()))
        .arg(env::current_exe()?)
        .args([path.name, &operations.to_string()])
        .status()
        .context("cannot run valgrind: install it")?;
    ensure!(status.success(), "`{}` failed ({status})", path.name);
    let text = fs::read_to_string(profile.path())?;
    let total = text.lines().find_map(|line| line.strip_prefix("summary: "));
    Ok(total.context("callgrind gave no summary")?.parse()?)
}
