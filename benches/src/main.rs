//! Times fred-executor beside its peers: `cargo run --release -p fred-benches`.
//!
//! A [`workload`] is written once, over the trait in [`runtimes`]. A [`row`] names a workload, who
//! runs it and our target; [`groups`] lists the rows. A [`race`] takes each [`sample`] in a fresh
//! process, a [`verdict`] holds the medians against the target, and [`table`] prints it.

mod allocator;
mod groups;
mod memory;
mod race;
mod row;
mod runtimes;
mod sample;
mod table;
mod verdict;
mod workload;

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};

use crate::race::Schedule;
use crate::row::Group;
use crate::table::Table;
use crate::verdict::GroupReport;

/// Times fred-executor beside its peers, and holds each row against its target.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compare: Compare,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the rows, with their runtimes and forms
    List,
    /// Takes one sample in this process, for perf or callgrind, and prints it as JSON
    One(sample::Request),
    /// Runs a server of the `net` rows on loopback, until standard input closes
    Serve(groups::net::Server),
}

#[derive(Args)]
struct Compare {
    /// Runs only these groups, and the rows whose names contain one of these words
    filters: Vec<String>,
    /// Samples of each contestant; the median is reported
    #[arg(long, short, default_value = "5")]
    rounds: NonZeroU32,
    /// Runs every round even for slow forms that are far behind the fastest peer
    #[arg(long)]
    thorough: bool,
    /// Shows every form of each runtime under its row, not only the best
    #[arg(long)]
    forms: bool,
    /// Prints a line of JSON for each group in place of the table; with --forms, every sample too
    #[arg(long)]
    json: bool,
    /// Runs at tiny sizes: the results are checked, but the figures mean nothing
    #[arg(long)]
    tiny: bool,
    /// Fails if a target is missed
    #[arg(long)]
    strict: bool,
}

fn main() -> Result<ExitCode> {
    let cli = Cli::parse();
    let out = &mut io::stdout();
    match cli.command {
        None => return compare(&cli.compare, out),
        Some(Command::List) => table::list(&groups::all(), out)?,
        Some(Command::Serve(server)) => server.run()?,
        Some(Command::One(request)) => {
            let sample = request.take_here()?;
            writeln!(out, "{}", serde_json::to_string(&sample)?)?;
            if sample.is_err() {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(options: &Compare, out: &mut impl Write) -> Result<ExitCode> {
    let groups = select(groups::all(), &options.filters)?;
    if cfg!(debug_assertions) && !options.tiny {
        eprintln!("warning: this is a debug build; add --release for figures that mean something");
    }
    let schedule = Schedule {
        rounds: options.rounds,
        tiny: options.tiny,
        thorough: options.thorough,
    };
    let mut all_met = true;
    if !options.json {
        table::legend(schedule, out)?;
    }
    for group in &groups {
        let table = (!options.json).then(|| Table::new(group, options.forms));
        if let Some(table) = &table {
            table.heading(out)?;
        }
        let mut rows = Vec::new();
        for row in &group.rows {
            let report = verdict::judge(row, race::run(row, schedule)?);
            if let Some(table) = &table {
                table.row(&report, out)?;
            }
            rows.push(report);
        }
        let mut report = GroupReport::new(group, rows);
        all_met &= report.all_met();
        if !options.forms {
            report.rows.iter_mut().for_each(|row| row.series.clear());
        }
        match table {
            Some(_) => table::summaries(&report, out)?,
            None => writeln!(out, "{}", serde_json::to_string(&report)?)?,
        }
    }
    Ok(ExitCode::from(u8::from(options.strict && !all_met)))
}

fn select(mut groups: Vec<Group>, filters: &[String]) -> Result<Vec<Group>> {
    if filters.is_empty() {
        return Ok(groups);
    }
    let matches = |filter: &str, group: &str, row: &str| group == filter || row.contains(filter);
    for filter in filters {
        let selects = |g: &Group| g.rows.iter().any(|row| matches(filter, g.name, &row.name));
        ensure!(
            groups.iter().any(selects),
            "no group or row matches `{filter}`; the `list` command names them"
        );
    }
    for Group { name, rows, .. } in &mut groups {
        rows.retain(|row| {
            filters
                .iter()
                .any(|filter| matches(filter, name, &row.name))
        });
    }
    groups.retain(|group| !group.rows.is_empty());
    Ok(groups)
}
