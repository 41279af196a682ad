//! Samples a row's entries in turn, so that a slow spell of the machine falls on all of them.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::memory::Bytes;
use crate::row::{Entry, Row};
use crate::sample::{self, Sample};
use crate::workload::{Fault, Scale};

/// A peer's form whose best sample is this many times the fastest peer's median cannot decide its
/// row. Most of a run's time would go to such forms, so they stop once they have had their share.
pub const FAR_BEHIND: f64 = 2.0;
const SHARE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Schedule {
    pub rounds: NonZeroU32,
    pub tiny: bool,
    /// Whether forms that are [`FAR_BEHIND`] run every round too.
    pub thorough: bool,
}

/// All that was measured of one entry.
#[derive(Serialize)]
pub struct Series {
    pub runtime: &'static str,
    pub form: String,
    pub scale: Scale,
    pub samples: Vec<Sample>,
    /// Why this form does not count, if it does not.
    pub fault: Option<Fault>,
    #[serde(skip)]
    pub spent: Duration,
}

impl Series {
    /// The median cost and the median peak, of a form that counts.
    pub fn medians(&self) -> Option<(f64, Option<Bytes>)> {
        if self.fault.is_some() {
            return None;
        }
        let cost = median(self.costs())?;
        let peaks = self.samples.iter().filter_map(|sample| sample.peak_bytes);
        let peak = median(peaks.map(|peak| peak.0 as f64));
        Some((cost, peak.map(|peak| Bytes(peak as u64))))
    }

    pub fn costs(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().filter_map(|sample| sample.cost)
    }

    pub fn least_cost(&self) -> f64 {
        self.costs().fold(f64::INFINITY, f64::min)
    }

    fn extend(&mut self, row: &Row, entry: &Entry) -> Result<()> {
        let start = Instant::now();
        match sample::take_in_child(row, entry, self.scale)? {
            Ok(sample) => self.samples.push(sample),
            Err(fault @ Fault::DidNotSwitch) if !row.is_ours(entry.runtime) => {
                self.fault = Some(fault);
            }
            Err(fault @ Fault::MissingTool(_)) => self.fault = Some(fault),
            Err(fault) => return Err(fault.into()),
        }
        self.spent += start.elapsed();
        Ok(())
    }
}

pub fn run(row: &Row, schedule: Schedule) -> Result<Vec<Series>> {
    let start = |entry: &Entry| Series {
        runtime: entry.runtime,
        form: entry.form.clone(),
        scale: row.scale_of(entry, schedule.tiny),
        samples: Vec::new(),
        fault: None,
        spent: Duration::ZERO,
    };
    let mut field: Vec<Series> = row.entries.iter().map(start).collect();
    for _ in 0..schedule.rounds.get() {
        let peers = field.iter().filter(|series| !row.is_ours(series.runtime));
        let costs = peers.filter_map(|series| Some(series.medians()?.0));
        let leader = costs.fold(f64::INFINITY, f64::min);
        for (entry, series) in row.entries.iter().zip(&mut field) {
            let may_stop = !schedule.thorough && !row.has_target_on(entry.runtime);
            let stopped =
                may_stop && series.spent > SHARE && series.least_cost() > leader * FAR_BEHIND;
            if series.fault.is_none() && !stopped {
                series.extend(row, entry).with_context(|| {
                    format!("{} ({}) failed `{}`", entry.runtime, entry.form, row.name)
                })?;
            }
        }
    }
    Ok(field)
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}
