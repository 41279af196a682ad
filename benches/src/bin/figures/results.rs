//! The benchmark results, as a chart and as tables.

use anyhow::{Context, Result};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Deserialize;

use crate::{BLUE, Canvas, INK, font};

#[derive(Deserialize)]
pub struct Group {
    pub name: String,
    rows: Vec<Row>,
    summaries: Vec<Summary>,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    verdicts: Vec<Verdict>,
    peers: Vec<Contestant>,
}

#[derive(Deserialize)]
struct Verdict {
    ours: Contestant,
    rival: Option<String>,
    ratio: Option<f64>,
    target: String,
    met: bool,
}

#[derive(Deserialize)]
struct Contestant {
    runtime: String,
    cost: f64,
    peak_bytes: Option<u64>,
}

#[derive(Deserialize)]
struct Summary {
    about: String,
    value: f64,
    target: String,
    met: bool,
}

pub fn parse(lines: &str) -> Result<Vec<Group>> {
    let groups =
        serde_json::Deserializer::from_str(lines.trim_start_matches('\u{feff}')).into_iter();
    Ok(groups.collect::<Result<_, _>>()?)
}

impl Row {
    /// Each verdict, with a name that tells which of our set-ups it is for.
    fn lines(&self) -> impl Iterator<Item = (String, &Verdict)> {
        self.verdicts
            .iter()
            .map(|verdict| match verdict.ours.runtime.strip_prefix("fred-") {
                Some(setup) => (format!("{} ({setup})", self.name), verdict),
                None => (self.name.clone(), verdict),
            })
    }
}

impl Contestant {
    fn figure(&self) -> String {
        format!("{:.*}", usize::from(self.cost < 100.0), self.cost)
    }

    fn megabytes(&self) -> String {
        self.peak_bytes
            .map_or_else(|| "?".into(), |bytes| format!("{:.0}", bytes as f64 / 1e6))
    }
}

fn outcome(target: &str, met: bool) -> String {
    format!(
        "{}: {}",
        target.replace('<', "&lt;"),
        if met { "met" } else { "**missed**" }
    )
}

pub fn table(group: &Group) -> String {
    let mut text = String::from(
        "| Row | Ours | Rival | Ratio | Peak MB | Target |\n|---|--:|--:|--:|--:|---|\n",
    );
    for row in &group.rows {
        for (name, verdict) in row.lines() {
            let rival = row
                .peers
                .iter()
                .find(|peer| Some(&peer.runtime) == verdict.rival.as_ref());
            let (theirs, their_peak) = rival
                .map(|rival| {
                    (
                        format!("{} {}", rival.runtime, rival.figure()),
                        format!(" / {}", rival.megabytes()),
                    )
                })
                .unwrap_or_default();
            let ratio = verdict
                .ratio
                .map(|ratio| format!("{ratio:.2}x"))
                .unwrap_or_default();
            let (ours, peak) = (verdict.ours.figure(), verdict.ours.megabytes());
            let outcome = outcome(&verdict.target, verdict.met);
            text += &format!(
                "| {name} | {ours} | {theirs} | {ratio} | {peak}{their_peak} | {outcome} |\n"
            );
        }
    }
    for Summary {
        about,
        value,
        target,
        met,
    } in &group.summaries
    {
        text += &format!(
            "\n- {about}: {value:.2}x (target {})\n",
            outcome(target, *met)
        );
    }
    text
}

/// The core's rows, each as a bar of how many times faster than its rival we are.
pub fn paint(canvas: &Canvas<'_>, groups: &[Group]) -> Result<()> {
    let core = groups
        .iter()
        .find(|group| group.name == "core")
        .context("the group `core` is missing")?;
    let bars: Vec<(String, f64, &str)> = (core.rows.iter().flat_map(Row::lines))
        .filter_map(|(name, verdict)| Some((name, verdict.ratio?, verdict.rival.as_deref()?)))
        .collect();
    let longest = bars.iter().map(|bar| bar.1).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(canvas)
        .margin_left(165)
        .x_label_area_size(45)
        .build_cartesian_2d(0.0..longest * 1.25, -(bars.len() as f64)..0.0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_desc("the rival's cost over ours")
        .x_label_formatter(&|ratio| format!("{ratio:.0}x"))
        .label_style(font(17))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.15))
        .light_line_style(TRANSPARENT)
        .draw()?;
    for (index, (name, ratio, rival)) in bars.iter().enumerate() {
        let middle = -(index as f64) - 0.5;
        chart.draw_series([Rectangle::new(
            [(0.0, middle - 0.35), (*ratio, middle + 0.35)],
            BLUE.filled(),
        )])?;
        for (text, x, side, gap) in [
            (name.clone(), 0.0, HPos::Right, -8),
            (format!("{ratio:.1}x {rival}"), *ratio, HPos::Left, 6),
        ] {
            let (x, y) = chart.backend_coord(&(x, middle));
            canvas.draw_text(
                &text,
                &font(17).pos(Pos::new(side, VPos::Center)),
                (x + gap, y),
            )?;
        }
    }
    Ok(())
}
