//! The description of a benchmark: a workload, who runs it, and what we aim for.

use serde::Serialize;

use crate::memory::Bytes;
use crate::runtimes::Runtime;
use crate::workload::{Outcome, Scale, Workload};

/// Rows that share a table, and so mostly share their contestants.
pub struct Group {
    pub name: &'static str,
    pub rows: Vec<Row>,
    pub summaries: Vec<Summary>,
}

/// A target that spans rows. It reads the first of our contestants in each, and is left out unless
/// all its rows ran.
pub enum Summary {
    /// The geometric mean of the rows' ratios.
    MeanRatio {
        about: &'static str,
        rows: Vec<String>,
        at_least: f64,
    },
    /// How many times dearer an operation is in row `to` than in row `from`.
    Growth {
        from: String,
        to: String,
        at_most: f64,
    },
}

pub struct Row {
    /// Unique among all groups.
    pub name: String,
    pub about: &'static str,
    pub scale: Scale,
    pub tiny_size: u64,
    pub unit: Unit,
    pub entries: Vec<Entry>,
    /// Our contestants, each with its own line in the table. Every other runtime is a peer.
    pub targets: Vec<(&'static str, Target)>,
}

/// What a row's cost per operation is counted in.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Nanoseconds,
    /// Of [`Work::growth`](crate::workload::Work::growth).
    Bytes,
    /// System calls.
    Calls,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the fastest peer.
    Ratio(f64),
    /// As `Ratio`, with the whole process under a peak of memory.
    RatioWithin(f64, Bytes),
    /// At least this many times as fast as the named peer.
    RatioTo(&'static str, f64),
    /// At most this cost per operation, in the row's unit.
    Cost(f64),
    /// Only measured, as no peer does anything like it.
    None,
}

impl Row {
    pub fn new(name: impl Into<String>, about: &'static str, scale: Scale) -> Self {
        Self {
            name: name.into(),
            about,
            scale,
            tiny_size: 12,
            unit: Unit::Nanoseconds,
            entries: Vec::new(),
            targets: Vec::new(),
        }
    }

    /// Adds the forms of one of our contestants.
    pub fn ours(mut self, forms: Vec<Entry>, target: Target) -> Self {
        self.targets.push((forms[0].runtime, target));
        self.peers(forms)
    }

    pub fn peers(mut self, entries: impl IntoIterator<Item = Entry>) -> Self {
        self.entries.extend(entries);
        self
    }

    pub fn tiny_size(self, tiny_size: u64) -> Self {
        Self { tiny_size, ..self }
    }

    pub fn unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    pub fn is_ours(&self, runtime: &str) -> bool {
        self.targets.iter().any(|(ours, _)| *ours == runtime)
    }

    /// Whether a target names `runtime`, as ours or as the peer to beat.
    pub fn has_target_on(&self, runtime: &str) -> bool {
        let names = |target| matches!(target, Target::RatioTo(peer, _) if peer == runtime);
        self.is_ours(runtime) || self.targets.iter().any(|&(_, target)| names(target))
    }

    pub fn scale_of(&self, entry: &Entry, tiny: bool) -> Scale {
        let scale = entry.scale.unwrap_or(self.scale);
        if tiny {
            Scale::new(scale.size.min(self.tiny_size), scale.repeats.min(20))
        } else {
            scale
        }
    }
}

/// One form of one runtime, ready to run a row's workload.
#[derive(Clone)]
pub struct Entry {
    pub runtime: &'static str,
    pub form: String,
    /// Replaces the row's scale, for a contestant that would not survive it.
    pub scale: Option<Scale>,
    /// Builds the runtime, runs the workload and drops the runtime. All of it is timed, so that
    /// nobody gains by putting off its clean-up.
    pub run: fn(Scale) -> Outcome,
}

impl Entry {
    pub fn new(runtime: &'static str, form: &str, run: fn(Scale) -> Outcome) -> Self {
        Self {
            runtime,
            form: form.to_owned(),
            scale: None,
            run,
        }
    }

    /// Workload `W` on runtime `R`, with its main task in each place that could matter.
    pub fn forms<R: Runtime, W: Workload<R>>() -> Vec<Self> {
        let mut forms = vec![Self::new(R::NAME, "root", |scale| {
            R::block_on(W::main(scale))
        })];
        if W::MAIN_WORKS {
            forms.push(Self::new(R::NAME, "spawned", |scale| {
                R::block_on_spawned(W::main(scale))
            }));
        }
        forms
    }

    pub fn at(self, scale: Scale) -> Self {
        let scale = Some(scale);
        Self { scale, ..self }
    }
}

/// Adds `label` to each entry's form, to tell it from another way of doing the same work.
pub fn variant(label: &str, mut entries: Vec<Entry>) -> Vec<Entry> {
    for entry in &mut entries {
        entry.form = format!("{}+{label}", entry.form);
    }
    entries
}
