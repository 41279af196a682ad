//! Computes a Fibonacci number with one task a call, to show what the scheduling order costs.
//!
//! `cargo run --release --example fibonacci -- 30`

use std::ffi::OsString;
use std::future::pending;
use std::io::{self, Write};
use std::time::Instant;

use clap::builder::RangedU64ValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, ValueEnum, value_parser};
use fred_executor::policy::{Adaptive, AnyPolicy, Fifo, Lifo};
use fred_executor::{Executor, JoinHandle, RunError, stop, try_spawn, yield_now};

/// The last Fibonacci number that fits in a `u64`.
const LARGEST_N: i64 = 93;

/// Computes fib(N) with one task a call, under each scheduling policy.
///
/// Fifo walks the call tree breadth first, so most of its tasks are alive at once. Lifo walks it
/// depth first, and keeps about 2N alive. Adaptive starts as Fifo, and turns depth first when tasks
/// pile up.
#[derive(Parser)]
#[command(name = "fibonacci")]
struct Args {
    /// Which Fibonacci number to compute; each step up takes about 1.6 times as long
    #[arg(default_value_t = 30, value_parser = value_parser!(u8).range(..=LARGEST_N))]
    n: u8,

    /// Make each call yield once before it spawns, and add a row for Lifo with skip_first_yield
    #[arg(long = "yield")]
    yields: bool,

    /// Run under this policy only
    #[arg(long)]
    policy: Option<Order>,

    /// Stop a run that needs more live tasks than this, before it exhausts memory
    #[arg(long, default_value_t = 4_000_000, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    max_tasks: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    /// The task that has been ready longest runs next
    Fifo,
    /// The newest task runs next
    Lifo,
    /// Fifo until over 256 tasks are ready, and then depth first
    Adaptive,
    /// Lifo, and each task's first yield returns at once
    LifoSkipFirstYield,
}

impl Order {
    fn label_and_policy(self) -> (&'static str, AnyPolicy) {
        match self {
            Self::Fifo => ("Fifo", Fifo.into()),
            Self::Lifo => ("Lifo", Lifo.into()),
            Self::Adaptive => ("Adaptive", Adaptive.into()),
            Self::LifoSkipFirstYield => ("Lifo, skip_first_yield", Lifo.skip_first_yield()),
        }
    }
}

async fn fib(n: u8, yields: bool) -> u64 {
    if yields {
        yield_now().await;
    }
    if n < 2 {
        return n.into();
    }
    let (Some(a), Some(b)) = (call(n - 1, yields), call(n - 2, yields)) else {
        stop();
        return pending().await;
    };
    a.await.expect("fib does not panic") + b.await.expect("fib does not panic")
}

/// Starts a call as a task of its own, unless `max_tasks` are alive.
fn call(n: u8, yields: bool) -> Option<JoinHandle<u64>> {
    try_spawn(fib(n, yields)).ok()
}

/// Runs the whole computation under one policy, and describes it in one line.
fn row(args: &Args, order: Order) -> String {
    let (label, policy) = order.label_and_policy();
    let executor = Executor::builder()
        .policy(policy)
        .max_tasks(args.max_tasks)
        .build();
    let start = Instant::now();
    let outcome = executor.try_block_on(executor.spawn(fib(args.n, args.yields)));
    let time = start.elapsed();
    let stats = executor.stats();
    match outcome {
        Ok(result) => columns([
            label,
            &result.expect("fib does not panic").to_string(),
            &format!("{time:.1?}"),
            &stats.spawned.to_string(),
            &stats.peak_live.to_string(),
        ]),
        Err(RunError::Stopped) => format!(
            "{label:<22} stopped by max_tasks at {} live tasks; --max-tasks raises the limit",
            stats.peak_live
        ),
        Err(error) => panic!("{error}"),
    }
}

fn columns([policy, result, time, spawned, peak]: [&str; 5]) -> String {
    format!("{policy:<22} {result:>12} {time:>10} {spawned:>14} {peak:>16}")
}

fn print_table(args: &Args, out: &mut impl Write) -> io::Result<()> {
    let orders = match args.policy {
        Some(order) => vec![order],
        None if args.yields => Order::value_variants().to_vec(),
        None => vec![Order::Fifo, Order::Lifo, Order::Adaptive],
    };
    let result = format!("fib({})", args.n);
    let header = [
        "policy",
        &result,
        "time",
        "tasks spawned",
        "peak live tasks",
    ];
    writeln!(out, "{}", columns(header))?;
    for order in orders {
        writeln!(out, "{}", row(args, order))?;
    }
    Ok(())
}

/// Adds the usage line, which clap leaves out of its message about a bad value.
fn parse_args(
    words: impl Iterator<Item = impl Into<OsString> + Clone>,
) -> Result<Args, clap::Error> {
    Args::try_parse_from(words).map_err(|mut error| {
        let usage = ContextValue::StyledStr(Args::command().render_usage());
        error.insert(ContextKind::Usage, usage);
        error
    })
}

fn main() -> io::Result<()> {
    let args = parse_args(std::env::args_os()).unwrap_or_else(|error| error.exit());
    // Standard output flushes each line, so a row shows as soon as its run ends.
    print_table(&args, &mut io::stdout())
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;

    use super::*;

    fn parse(arguments: &str) -> Result<Args, clap::Error> {
        parse_args(["fibonacci"].into_iter().chain(arguments.split(' ')))
    }

    /// The table without its header.
    fn rows(arguments: &str) -> Vec<String> {
        let mut out = Vec::new();
        print_table(&parse(arguments).unwrap(), &mut out).unwrap();
        let table = String::from_utf8(out).unwrap();
        table.lines().skip(1).map(String::from).collect()
    }

    /// A row's result, tasks spawned and peak live tasks.
    fn figures(row: &str) -> [u64; 3] {
        let numbers = row.split_whitespace().filter_map(|cell| cell.parse().ok());
        numbers.collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn the_policies_agree_and_lifo_keeps_few_tasks_alive() {
        let [fifo, lifo, _] = rows("15").try_into().unwrap();
        assert!(fifo.starts_with("Fifo") && lifo.starts_with("Lifo"));
        assert!(matches!(figures(&fifo), [610, 1973, 500..=1973]), "{fifo}");
        assert!(matches!(figures(&lifo), [610, 1973, ..=34]), "{lifo}");
    }

    #[test]
    fn a_yield_spreads_lifo_unless_it_is_skipped() {
        let [_, lifo, _, skipping] = rows("15 --yield").try_into().unwrap();
        assert!(skipping.starts_with("Lifo, skip_first_yield"));
        assert!(matches!(figures(&lifo), [610, 1973, 500..=1973]), "{lifo}");
        assert!(matches!(figures(&skipping), [610, 1973, ..=34]));
    }

    #[test]
    fn adaptive_keeps_a_big_tree_narrow_even_if_it_yields() {
        for arguments in ["24 --policy adaptive", "24 --policy adaptive --yield"] {
            let [row] = rows(arguments).try_into().unwrap();
            assert!(row.starts_with("Adaptive"));
            assert!(matches!(figures(&row), [46368, 150_049, ..10_000]), "{row}");
        }
    }

    #[test]
    fn one_policy_can_be_picked() {
        let [only] = rows("0 --policy lifo").try_into().unwrap();
        assert!(only.starts_with("Lifo"));
        assert_eq!(figures(&only), [0, 1, 1]);
    }

    #[test]
    fn max_tasks_stops_the_breadth_first_run_and_the_next_row_still_runs() {
        let [fifo, lifo, _] = rows("15 --max-tasks 100").try_into().unwrap();
        assert!(fifo.contains("stopped by max_tasks at 100 live"), "{fifo}");
        assert_eq!(figures(&lifo)[0], 610);
    }

    #[test]
    fn help_explains_and_bad_arguments_are_refused() {
        let help = parse("--help").err().unwrap();
        assert_eq!(help.kind(), ErrorKind::DisplayHelp);
        assert!(help.to_string().contains("breadth first"));
        for bad in ["ten", "-1", "94", "--policy best", "--max-tasks 0", "1 2"] {
            let error = parse(bad).err().unwrap();
            assert!(error.use_stderr() && error.to_string().contains("Usage:"));
        }
    }
}
