//! The results of a comparison, and their table.

use std::fmt;
use std::time::Duration;

/// A wait of zero, which as `0.0ns` would look like a figure that was not measured.
const NO_WAIT: &str = "no wait";

/// What a workload cost under each policy. Its `Display` is a table.
#[derive(Clone, Debug)]
pub struct Comparison(Vec<Row>);

/// What a workload cost under one policy. If it did not finish, the figures are those until it ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// The policy's name.
    pub policy: String,
    /// How the run ended.
    pub outcome: Outcome,
    /// The real time of the run in which waits were not measured.
    pub time: Duration,
    /// Tasks spawned in all. In a search that prunes, this depends on the order.
    pub spawned: u64,
    /// Polls in all.
    pub polls: u64,
    /// The most tasks that were alive at once.
    pub peak_live: usize,
    /// How long tasks waited to be polled.
    pub waits: Waits,
}

/// How long tasks were ready before they were polled.
///
/// A wait is the total length of the other polls that came in between. So it is exactly zero for a task
/// that ran next, as most do under `Lifo` and `DepthFirst`, and the table shows that as `no wait`.
///
/// Each poll is timed with a read of the clock, which adds some tens of nanoseconds to it. The
/// percentiles are rounded down, by at most 3%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Waits {
    /// Half of the waits were no longer than this.
    pub median: Duration,
    /// 99 in 100 were no longer than this.
    pub p99: Duration,
    /// The longest.
    pub longest: Duration,
}

/// How a run of a comparison ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The workload ran to its end.
    Finished,
    /// It was stopped at [`max_tasks`](super::Comparer::max_tasks).
    TooManyTasks,
    /// It was stopped at [`max_time`](super::Comparer::max_time), with a task that had been ready for over
    /// half of the run.
    Starved,
    /// It was stopped at `max_time`, and no task was starving.
    OutOfTime,
    /// It panicked, deadlocked or failed, as the text says.
    Failed(String),
}

impl Comparison {
    pub(super) fn new(rows: Vec<Row>) -> Self {
        Self(rows)
    }

    /// One row for each policy, in the order in which they were run.
    pub fn rows(&self) -> &[Row] {
        &self.0
    }

    /// The row of the policy with this name.
    pub fn row(&self, policy: &str) -> Option<&Row> {
        self.0.iter().find(|row| row.policy == policy)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("finished"),
            Self::TooManyTasks => f.write_str("exploded: stopped at `max_tasks`"),
            Self::Starved => f.write_str("starved a task: stopped at `max_time`"),
            Self::OutOfTime => f.write_str("did not finish: stopped at `max_time`"),
            Self::Failed(message) => write!(f, "failed: {message}"),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HEADINGS: [&str; 7] = [
            "time",
            "spawned",
            "polls",
            "peak live",
            "median wait",
            "p99 wait",
            "longest wait",
        ];
        let names = self.0.iter().map(|row| row.policy.chars().count());
        let width = names.fold("policy".len(), usize::max);
        let write_line = |f: &mut fmt::Formatter<'_>, name: &str, cells: [String; 7]| {
            write!(f, "{name:width$}")?;
            let mut columns = cells
                .iter()
                .zip(HEADINGS.map(|heading| heading.len().max(9)));
            columns.try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))
        };
        write_line(f, "policy", HEADINGS.map(String::from))?;
        for row in &self.0 {
            let time = format!("{:.1?}", row.time);
            let waits = [row.waits.median, row.waits.p99, row.waits.longest];
            let [median, p99, longest] = waits.map(|wait| match wait {
                Duration::ZERO => NO_WAIT.to_owned(),
                wait => format!("{wait:.1?}"),
            });
            let [spawned, polls, peak] =
                [row.spawned, row.polls, row.peak_live as u64].map(|count| count.to_string());
            writeln!(f)?;
            write_line(
                f,
                &row.policy,
                [time, spawned, polls, peak, median, p99, longest],
            )?;
            if row.outcome != Outcome::Finished {
                // The whole of a deadlock report would break up the table. The row has it.
                write!(
                    f,
                    "  {}",
                    row.outcome.to_string().lines().next().unwrap_or_default()
                )?;
            }
        }
        // The median is the least of a row's waits, so it is zero if any of them is.
        if self.0.iter().any(|row| row.waits.median.is_zero()) {
            write!(
                f,
                "\n{NO_WAIT}: the task ran next, with no other poll in between"
            )?;
        }
        Ok(())
    }
}
