//! Picks each runtime's best form, and holds ours against the targets.

use serde::Serialize;

use crate::memory::Bytes;
use crate::race::Series;
use crate::row::{Group, Row, Summary, Target, Unit};
use crate::workload::Scale;

/// The medians of one runtime's best form, and its best sample.
#[derive(Clone, Serialize)]
pub struct Best {
    pub runtime: &'static str,
    pub form: String,
    pub scale: Scale,
    pub cost: f64,
    pub least_cost: f64,
    pub peak_bytes: Option<Bytes>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub ours: Best,
    /// The peer that the target is set against: the fastest, unless the target names another.
    pub rival: Option<&'static str>,
    /// The rival's cost over ours.
    pub ratio: Option<f64>,
    /// The same for the best samples. A gap between the two ratios shows a noisy machine.
    pub ratio_at_best: Option<f64>,
    pub target: String,
    /// `None` if there is no target.
    pub met: Option<bool>,
}

#[derive(Serialize)]
pub struct RowReport {
    pub name: String,
    pub about: &'static str,
    pub unit: Unit,
    /// That of the first entry, which is ours.
    pub scale: Scale,
    pub verdicts: Vec<Verdict>,
    pub peers: Vec<Best>,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub struct SummaryReport {
    pub about: String,
    pub value: f64,
    pub target: String,
    pub met: bool,
}

#[derive(Serialize)]
pub struct GroupReport {
    pub name: &'static str,
    pub allocator: &'static str,
    pub rows: Vec<RowReport>,
    pub summaries: Vec<SummaryReport>,
}

impl GroupReport {
    pub fn new(group: &Group, rows: Vec<RowReport>) -> Self {
        let summaries = group.summaries.iter();
        Self {
            name: group.name,
            allocator: crate::allocator::NAME,
            summaries: summaries.filter_map(|s| summarize(s, &rows)).collect(),
            rows,
        }
    }

    pub fn all_met(&self) -> bool {
        let mut verdicts = self.rows.iter().flat_map(|row| &row.verdicts);
        let all_measured = self.rows.iter().all(|row| row.series[0].fault.is_none());
        all_measured
            && verdicts.all(|verdict| verdict.met != Some(false))
            && self.summaries.iter().all(|summary| summary.met)
    }
}

pub fn judge(row: &Row, series: Vec<Series>) -> RowReport {
    let (ours, peers): (Vec<_>, Vec<_>) = best_forms(&series)
        .into_iter()
        .partition(|best| row.is_ours(best.runtime));
    let verdicts = row.targets.iter().filter_map(|&(runtime, target)| {
        let ours = ours.iter().find(|best| best.runtime == runtime)?;
        Some(hold_against(target, ours.clone(), &peers))
    });
    RowReport {
        name: row.name.clone(),
        about: row.about,
        unit: row.unit,
        scale: series[0].scale,
        verdicts: verdicts.collect(),
        peers,
        series,
    }
}

/// Each runtime's best form, the cheapest runtime first.
fn best_forms(field: &[Series]) -> Vec<Best> {
    let medians = field.iter().filter_map(|series| {
        let (cost, peak_bytes) = series.medians()?;
        Some(Best {
            runtime: series.runtime,
            form: series.form.clone(),
            scale: series.scale,
            cost,
            least_cost: series.least_cost(),
            peak_bytes,
        })
    });
    let mut forms: Vec<Best> = medians.collect();
    forms.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut seen = std::collections::HashSet::new();
    forms.retain(|best| seen.insert(best.runtime));
    forms
}

fn hold_against(target: Target, ours: Best, peers: &[Best]) -> Verdict {
    let rival = match target {
        Target::RatioTo(name, _) => peers.iter().find(|peer| peer.runtime == name),
        _ => peers.first(),
    };
    let ratio = rival.map(|rival| rival.cost / ours.cost);
    let reaches = |least| ratio.is_some_and(|ratio| ratio >= least);
    let (target, met) = match target {
        Target::Ratio(least) | Target::RatioTo(_, least) => {
            (format!("{least}x"), Some(reaches(least)))
        }
        Target::RatioWithin(least, limit) => (
            format!("{least}x, <{} MB", limit.megabytes()),
            Some(reaches(least) && ours.peak_bytes.is_some_and(|peak| peak < limit)),
        ),
        Target::Cost(most) => (format!("<={most}"), Some(ours.cost <= most)),
        Target::None => ("none".into(), None),
    };
    Verdict {
        ratio_at_best: rival.map(|rival| rival.least_cost / ours.least_cost),
        ours,
        rival: rival.map(|rival| rival.runtime),
        ratio,
        target,
        met,
    }
}

fn summarize(summary: &Summary, reports: &[RowReport]) -> Option<SummaryReport> {
    let verdict = |name: &str| reports.iter().find(|r| r.name == name)?.verdicts.first();
    Some(match summary {
        Summary::MeanRatio {
            about,
            rows,
            at_least,
        } => {
            let ratios = rows.iter().map(|name| verdict(name)?.ratio);
            let product = ratios.product::<Option<f64>>()?;
            let value = product.powf(1.0 / rows.len() as f64);
            SummaryReport {
                about: format!("geometric mean of the {} {about} rows", rows.len()),
                value,
                target: format!("{at_least}x"),
                met: value >= *at_least,
            }
        }
        Summary::Growth { from, to, at_most } => {
            let value = verdict(to)?.ours.cost / verdict(from)?.ours.cost;
            SummaryReport {
                about: format!("our cost per operation in {to} over that in {from}"),
                value,
                target: format!("<={at_most}x"),
                met: value <= *at_most,
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Sample;
    use crate::workload::Fault;

    const SCALE: Scale = Scale::new(1, 1);

    fn series(runtime: &'static str, costs: &[f64]) -> Series {
        let sample = |&cost| Sample {
            operations: 1,
            cost: Some(cost),
            peak_bytes: Some(Bytes::from_megabytes(4)),
        };
        Series {
            runtime,
            form: String::new(),
            scale: SCALE,
            samples: costs.iter().map(sample).collect(),
            fault: None,
            spent: Default::default(),
        }
    }

    /// The best peer that counts costs 40.
    fn report(name: &'static str, our_costs: &[f64], target: Target) -> RowReport {
        let mut row = Row::new(name, "", SCALE);
        row.targets.push(("us", target));
        let mut cheat = series("slow", &[1.0]);
        cheat.fault = Some(Fault::DidNotSwitch);
        let field = vec![
            series("us", our_costs),
            series("slow", &[100.0]),
            series("fast", &[90.0]),
            series("fast", &[50.0, 30.0]),
            cheat,
        ];
        judge(&row, field)
    }

    #[test]
    fn our_median_is_held_against_the_best_form_of_the_fastest_peer() {
        let report = report("row", &[500.0, 10.0, 1.0], Target::Ratio(2.0));
        assert_eq!(report.verdicts[0].rival, Some("fast"));
        assert_eq!(report.verdicts[0].ratio, Some(4.0));
        assert_eq!(report.verdicts[0].ratio_at_best, Some(30.0));
    }

    #[test]
    fn each_kind_of_target_can_be_met_and_missed() {
        let met = |target| report("row", &[10.0], target).verdicts[0].met.unwrap();
        let within = |ratio, limit| Target::RatioWithin(ratio, Bytes::from_megabytes(limit));
        assert!(met(Target::Ratio(4.0)) && !met(Target::Ratio(4.1)));
        assert!(met(Target::RatioTo("slow", 10.0)) && !met(Target::RatioTo("slow", 10.1)));
        assert!(met(within(4.0, 5)) && !met(within(4.0, 4)) && !met(within(4.1, 5)));
        assert!(met(Target::Cost(10.0)) && !met(Target::Cost(9.9)));
    }

    #[test]
    fn a_summary_spans_its_rows_and_needs_them_all() {
        let target = Target::Ratio(1.0);
        let rows = [report("a", &[5.0], target), report("b", &[20.0], target)];
        let mean = Summary::MeanRatio {
            about: "",
            rows: vec!["a".into(), "b".into()],
            at_least: 3.0,
        };
        let growth = Summary::Growth {
            from: "a".into(),
            to: "b".into(),
            at_most: 3.0,
        };
        let outcome = |summary, rows| summarize(summary, rows).map(|s| (s.value, s.met));
        assert_eq!(outcome(&mean, &rows), Some((4.0, true)));
        assert_eq!(outcome(&growth, &rows), Some((4.0, false)));
        assert_eq!(outcome(&mean, &rows[..1]), None);
    }
}
