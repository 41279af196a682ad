//! The output for people. Columns have fixed widths, so that each row shows as it finishes.

use std::io::{Result, Write};

use crate::race::{FAR_BEHIND, Schedule, Series};
use crate::row::{Group, Unit};
use crate::verdict::{Best, GroupReport, RowReport};

const LABEL_WIDTH: usize = 32;
const CELL_WIDTH: usize = 13;
const OURS: &str = "fred";

pub struct Table {
    name: &'static str,
    peers: Vec<&'static str>,
    show_forms: bool,
}

impl Table {
    pub fn new(group: &Group, show_forms: bool) -> Self {
        let mut peers = Vec::new();
        for row in &group.rows {
            for entry in &row.entries {
                if !row.is_ours(entry.runtime) && !peers.contains(&entry.runtime) {
                    peers.push(entry.runtime);
                }
            }
        }
        Self {
            name: group.name,
            peers,
            show_forms,
        }
    }

    pub fn heading(&self, out: &mut impl Write) -> Result<()> {
        write!(out, "\n{:LABEL_WIDTH$}{OURS:>CELL_WIDTH$}", self.name)?;
        for peer in &self.peers {
            write!(out, "{peer:>CELL_WIDTH$}")?;
        }
        writeln!(out, "{:>9}{:>9}  {:11} target", "ratio", "at best", "to")
    }

    pub fn row(&self, report: &RowReport, out: &mut impl Write) -> Result<()> {
        for verdict in &report.verdicts {
            let label = match verdict.ours.runtime {
                OURS => report.name.to_owned(),
                runtime => format!("{} {runtime}", report.name),
            };
            let ours = cell(&verdict.ours, report.unit);
            write!(out, "{label:LABEL_WIDTH$}{ours:>CELL_WIDTH$}")?;
            for name in &self.peers {
                let best = report.peers.iter().find(|peer| peer.runtime == *name);
                let peer = best.map_or("-".to_owned(), |best| cell(best, report.unit));
                write!(out, "{peer:>CELL_WIDTH$}")?;
            }
            let [ratio, at_best] = [verdict.ratio, verdict.ratio_at_best]
                .map(|ratio| ratio.map_or("-".to_owned(), |ratio| format!("{ratio:.2}x")));
            let (rival, target) = (verdict.rival.unwrap_or("-"), &verdict.target);
            writeln!(
                out,
                "{ratio:>9}{at_best:>9}  {rival:11} {target}: {}",
                verdict.met.map_or("-", word)
            )?;
        }
        if report.verdicts.is_empty()
            && let Some(fault) = &report.series[0].fault
        {
            writeln!(out, "{:LABEL_WIDTH$}NOT MEASURED: {fault}", report.name)?;
        }
        for peer in &report.peers {
            let (runtime, size, usual) = (peer.runtime, peer.scale.size, report.scale.size);
            if size != usual {
                writeln!(out, "    {runtime} ran at size {size}, not {usual}")?;
            }
        }
        if self.show_forms {
            for series in &report.series {
                let (runtime, form) = (series.runtime, &series.form);
                writeln!(out, "    {runtime:14}{form:26}{}", spread(series))?;
            }
        }
        Ok(())
    }
}

pub fn legend(schedule: Schedule, out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "Nanoseconds an operation, or bytes where marked B (and the process's peak memory in MB).\n\
         Each cell is a runtime's best form: the median of {} interleaved processes.\n\
         Targets are held against the ratio of medians; \"at best\" is the ratio of the best samples.\n\
         Every contestant uses the {} allocator.",
        schedule.rounds,
        crate::allocator::NAME
    )?;
    if !schedule.thorough {
        writeln!(
            out,
            "Slow forms over {FAR_BEHIND}x behind the fastest peer get fewer; --thorough runs them all."
        )?;
    }
    Ok(())
}

pub fn summaries(report: &GroupReport, out: &mut impl Write) -> Result<()> {
    for summary in &report.summaries {
        let (about, value, target) = (&summary.about, summary.value, &summary.target);
        writeln!(
            out,
            "{about}: {value:.2}x, target {target}: {}",
            word(summary.met)
        )?;
    }
    Ok(())
}

pub fn list(groups: &[Group], out: &mut impl Write) -> Result<()> {
    for group in groups {
        writeln!(out, "{}", group.name)?;
        for row in &group.rows {
            let (size, repeats) = (row.scale.size, row.scale.repeats);
            writeln!(
                out,
                "  {} (size {size}, repeats {repeats}): {}",
                row.name, row.about
            )?;
            for entry in row.entries.chunk_by(|a, b| a.runtime == b.runtime) {
                let forms: Vec<&str> = entry.iter().map(|entry| entry.form.as_str()).collect();
                writeln!(out, "      {:14}{}", entry[0].runtime, forms.join(", "))?;
            }
        }
    }
    Ok(())
}

fn cell(best: &Best, unit: Unit) -> String {
    let cost = figure(best.cost);
    match (unit, best.peak_bytes) {
        (Unit::Bytes, _) => format!("{cost} B"),
        (Unit::Calls, _) => format!("{:.3} calls", best.cost),
        (Unit::Nanoseconds, Some(peak)) => format!("{cost} ({:.0})", peak.megabytes()),
        (Unit::Nanoseconds, None) => cost,
    }
}

fn spread(series: &Series) -> String {
    if let Some(fault) = &series.fault {
        return format!("does not count: {fault}");
    }
    let samples: Vec<String> = series.costs().map(figure).collect();
    let median = series
        .medians()
        .map_or("-".to_owned(), |(cost, _)| figure(cost));
    format!("{median:>7}  of {}", samples.join(" "))
}

fn figure(value: f64) -> String {
    let decimals = usize::from(value < 100.0);
    format!("{value:.decimals$}")
}

fn word(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
