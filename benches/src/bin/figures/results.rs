//! The benchmark results, as `fred-benches --json` gives them.

use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Group {
    pub name: String,
    pub rows: Vec<Row>,
    pub summaries: Vec<Summary>,
}

#[derive(Deserialize)]
pub struct Row {
    pub name: String,
    about: String,
    scale: Scale,
    pub verdicts: Vec<Verdict>,
    pub peers: Vec<Contestant>,
}

#[derive(Deserialize)]
struct Scale {
    size: u64,
    repeats: u64,
}

#[derive(Deserialize)]
pub struct Verdict {
    pub ours: Contestant,
    pub rival: Option<String>,
    pub ratio: Option<f64>,
}

#[derive(Deserialize)]
pub struct Contestant {
    pub runtime: String,
    pub cost: f64,
    pub peak_bytes: Option<u64>,
}

#[derive(Deserialize)]
pub struct Summary {
    pub about: String,
    pub value: f64,
}

pub fn parse(lines: &str) -> Result<Vec<Group>> {
    let groups =
        serde_json::Deserializer::from_str(lines.trim_start_matches('\u{feff}')).into_iter();
    Ok(groups.collect::<Result<_, _>>()?)
}

impl Row {
    /// What the row does, with its numbers filled in.
    pub fn description(&self) -> String {
        let about = self.about.replace("`size`", &with_commas(self.scale.size));
        about.replace("`repeats`", &with_commas(self.scale.repeats))
    }

    /// Each verdict, with a name that tells which of our set-ups it is for.
    pub fn lines(&self) -> impl Iterator<Item = (String, &Verdict)> {
        self.verdicts
            .iter()
            .map(|verdict| match verdict.ours.runtime.strip_prefix("fred-") {
                Some(setup) => (format!("{} ({setup})", self.name), verdict),
                None => (self.name.clone(), verdict),
            })
    }

    pub fn rival(&self, verdict: &Verdict) -> Option<&Contestant> {
        let name = verdict.rival.as_ref()?;
        self.peers.iter().find(|peer| peer.runtime == *name)
    }
}

fn with_commas(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}
