//! The results as Markdown tables. A ratio under one, where we are slower, is bold.

use anyhow::{Context, Result};

use crate::results::{Contestant, Group, Row, Verdict};

pub fn of(group: &Group) -> Result<String> {
    match group.name.as_str() {
        "features" => by_size(group),
        _ => Ok(by_row(group)),
    }
}

fn cost(contestant: &Contestant) -> String {
    let decimals = match contestant.cost {
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{:.decimals$}", contestant.cost)
}

/// Ours, then the rival's. It is empty where the cost is that of another process.
fn peaks(row: &Row, verdict: &Verdict) -> String {
    let contestants = [Some(&verdict.ours), row.rival(verdict)].into_iter();
    let peaks = contestants.filter_map(|contestant| contestant?.peak_bytes);
    let megabytes: Vec<_> = peaks
        .map(|bytes| format!("{:.0}", bytes as f64 / 1e6))
        .collect();
    megabytes.join("&nbsp;/&nbsp;")
}

fn times(ratio: f64) -> String {
    let text = format!("{ratio:.2}x");
    match text.starts_with('0') {
        true => format!("**{text}**"),
        false => text,
    }
}

fn by_row(group: &Group) -> String {
    let mut text =
        String::from("| Row | Ours | Rival | Ratio | Peak MB |\n|---|--:|--:|--:|--:|\n");
    for row in &group.rows {
        let mut description = format!("<br><small>{}</small>", row.description());
        for (name, verdict) in row.lines() {
            let rival = row.rival(verdict);
            let rival = rival.map(|rival| format!("{}&nbsp;{}", rival.runtime, cost(rival)));
            text += &format!(
                "| {name}{} | {} | {} | {} | {} |\n",
                std::mem::take(&mut description),
                cost(&verdict.ours),
                rival.unwrap_or_default(),
                verdict.ratio.map(times).unwrap_or_default(),
                peaks(row, verdict),
            );
        }
    }
    for summary in &group.summaries {
        text += &format!("\n- {}: {:.2}x\n", summary.about, summary.value);
    }
    text
}

/// For a group that has three rows for each feature, and a summary of its growth.
fn by_size(group: &Group) -> Result<String> {
    let mut text = String::from(
        "| Feature | 10 tasks | 10,000 | 1,000,000 | Growth | Peak MB |\n\
         |---|--:|--:|--:|--:|--:|\n",
    );
    for (rows, growth) in group.rows.chunks(3).zip(&group.summaries) {
        let (mut cells, mut last) = (String::new(), None);
        for row in rows {
            let verdict = row.verdicts.first().context("a row was not measured")?;
            let ratio = verdict.ratio.map(times);
            let ratio = ratio.map(|ratio| format!("&nbsp;({ratio})"));
            cells += &format!("{}{} | ", cost(&verdict.ours), ratio.unwrap_or_default());
            last = Some((row, verdict));
        }
        let (row, verdict) = last.expect("no chunk is empty");
        let (feature, size) = row.name.rsplit_once('-').context("a row has no size")?;
        text += &format!(
            "| {feature}{}<br><small>{}</small> | {cells}{:.1}x | {} |\n",
            if size == "1m" { "" } else { "&nbsp;†" },
            row.description(),
            growth.value,
            peaks(row, verdict),
        );
    }
    Ok(text)
}
